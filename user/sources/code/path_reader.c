#include "sources/code/path_reader.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sources/code/runtimes.h"
#include "symbols/python_collector.h"
#include "symbols/unwind.h"

/* Reading a process's maps takes its mmap lock, so junk frames must not cause it often. */
#define RELEARN_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_KNOWN_FRAMES 65536

struct process {
    uint64_t space;
    uint64_t relearn_from_ns;
};

struct path_reader {
    struct tracer *tracer;
    struct names *names;
    struct symbolizer *symbolizer;
    struct unwinder unwinder;
    struct map processes; /* by pid */
    struct map frames;    /* by place */
    struct map pythons;   /* by object */
    struct unwound unwound;
};

struct path_reader *path_reader_new(struct tracer *tracer, struct names *names)
{
    struct path_reader *reader = malloc(sizeof(*reader));
    struct symbolizer *symbolizer = reader ? symbolizer_new(false) : NULL;

    if (!symbolizer) {
        free(reader);
        return NULL;
    }
    *reader = (struct path_reader){tracer,
                                   names,
                                   symbolizer,
                                   unwinder_for(symbolizer),
                                   MAP_OF(uint32_t, struct process),
                                   MAP_OF(struct place, struct code_frame),
                                   .pythons = MAP_OF(struct object *, struct python_collector)};
    return reader;
}

void path_reader_free(struct path_reader *reader)
{
    if (!reader)
        return;
    map_free(&reader->unwinder.rules);
    map_free(&reader->processes);
    map_free(&reader->frames);
    map_free(&reader->pythons);
    symbolizer_free(reader->symbolizer);
    free(reader);
}

size_t path_reader_process_count(const struct path_reader *reader)
{
    return reader->processes.count;
}

void path_reader_meet(struct path_reader *reader, const struct code_sample *sample)
{
    struct process *process = map_insert(&reader->processes, &sample->pid);
    struct space_change change = {
        .type = SPACE_EXEC, .pid = sample->pid, .parent = sample->forked_from};
    struct place place;

    if (!process || process->space == sample->space)
        return;
    *process = (struct process){sample->space, 0};
    symbolizer_apply(reader->symbolizer, &change);
    symbolizer_learn(reader->symbolizer, sample->pid);
    if (!change.parent || symbolizer_locate(reader->symbolizer, sample->pid, sample->ip, &place))
        return;
    /* It has ended already, and its code lay where its parent's does. */
    change.type = SPACE_FORK;
    symbolizer_locate(reader->symbolizer, change.parent, sample->ip, &place);
    symbolizer_apply(reader->symbolizer, &change);
}

static bool is_python_collector(struct path_reader *reader, struct object *object, uint64_t address)
{
    struct python_collector *collector = map_find(&reader->pythons, &object);

    if (!collector && (collector = map_insert(&reader->pythons, &object)))
        *collector = python_collector_of(object);
    return collector && python_collector_holds(collector, address);
}

static struct code_frame frame_at(struct path_reader *reader, struct place place)
{
    struct code_frame *known = map_find(&reader->frames, &place);

    if (known)
        return *known;
    struct code_name name = symbolizer_name(reader->symbolizer, place);
    struct code_frame frame = runtime_frame_of(&name);

    if (frame.type == FRAME_UNNAMED && is_python_collector(reader, place.object, name.address))
        frame = (struct code_frame){RUNTIME_PYTHON, FRAME_COLLECTOR};
    if (reader->frames.count >= MAX_KNOWN_FRAMES)
        map_free(&reader->frames);
    /* A JIT names its code later, and reuses the addresses. */
    known = object_has_file(place.object) ? map_insert(&reader->frames, &place) : NULL;
    if (known)
        *known = frame;
    return frame;
}

/* The function that the kernel was running for the thread on its way back to user mode, or NULL. */
static const char *kernel_work_in(struct path_reader *reader, const struct code_sample *sample)
{
    const char *inner = NULL;

    for (size_t i = 0; i < MIN(sample->kernel_depth, SAMPLE_KERNEL_FRAMES); i++) {
        const char *name =
            tracer_kernel_function(reader->tracer, reader->names, sample->kernel_chain[i] - 1);

        if (text_matches("@(task_work_run|*exit_to_user_mode*|do_notify_resume)*", name))
            return text_matches("@(asm_*|el1h_*|*schedule*)", inner) ? NULL : inner;
        inner = name;
    }
    return NULL;
}

static void unwind_sample(struct path_reader *reader, const struct code_sample *sample)
{
    const struct user_stack stack = {
        {sample->ip, sample->stack_pointer, sample->frame_pointer, sample->link},
        sample->stack,
        sample->stack_pointer & ~(uint64_t)(SAMPLE_CHUNK_BYTES - 1),
        MIN(sample->stack_bytes, sizeof(sample->stack)),
        (const uint64_t *)sample->user_chain,
        MIN(sample->user_depth, SAMPLE_USER_FRAMES)};
    struct place place;

    path_reader_meet(reader, sample);
    struct process *process = map_find(&reader->processes, &sample->pid);

    /* It may have loaded a library since. */
    if (process && !symbolizer_locate(reader->symbolizer, sample->pid, sample->ip, &place) &&
        clock_now_ns() >= process->relearn_from_ns) {
        process->relearn_from_ns = clock_now_ns() + RELEARN_INTERVAL_NS;
        symbolizer_learn(reader->symbolizer, sample->pid);
    }
    unwind(&reader->unwinder, sample->pid, &stack, &reader->unwound);
}

void path_reader_read(struct path_reader *reader, const struct code_sample *sample,
                      struct call_path *path)
{
    const char *work = kernel_work_in(reader, sample);

    path->depth = 1;
    if (sample->syscall >= 0) {
        path->frames[0] = (struct code_frame){
            tracer_syscall_name(reader->tracer, reader->names, sample->syscall), FRAME_SYSCALL};
        return;
    }
    if (work) {
        path->frames[0] = (struct code_frame){work, FRAME_KERNEL_WORK};
        return;
    }
    unwind_sample(reader, sample);
    path->depth = MIN(reader->unwound.depth, CALL_PATH_DEPTH);
    for (size_t i = 0; i < path->depth; i++) {
        path->frames[i] = frame_at(reader, reader->unwound.places[i]);
        /* The callers of compiled code are its run time, which is not to blame. */
        if (text_equal(path->frames[i].name, "[anon]")) {
            path->frames[i].name = names_intern(reader->names, "a JIT function");
            path->depth = i + 1;
        }
    }
}
