#include "loop/worker_process.h"

#include <errno.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/cpu_mask.h"
#include "base/format.h"
#include "base/text.h"
#include "host/process_sleep.h"
#include "loop/engine_table.h"
#include "loop/warm_up.h"

#define STACK_BYTES (64 << 10)

struct process {
    const struct worker_options *options;
    struct worker_memory *memory;
    const struct engine_ops *ops;
    struct engine *engine;
    struct fine_clock clock;
    int fd;
    int move_error;
    bool opened;
};

static __attribute__((no_sanitize("address"))) int
touch_program(struct dl_phdr_info *object, size_t size UNUSED, void *context UNUSED)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        for (uintptr_t page = start & -SMALLEST_PAGE; page < start + segment->p_memsz;
             page += SMALLEST_PAGE)
            (void)*(const volatile char *)page;
    }
    return 1; /* the warm-up runs all that the loop needs of the libraries */
}

static void touch_for_writing(volatile char *bytes, size_t count)
{
    for (size_t offset = 0; offset < count; offset += SMALLEST_PAGE)
        bytes[offset] = 0;
    bytes[count - 1] = 0;
}

static __attribute__((noinline)) void touch_stack(void)
{
    char stack[STACK_BYTES];

    touch_for_writing(stack, sizeof(stack));
}

/* Where the limit allows it. Otherwise a fault after reclaim is traced like any other. */
static void lock_memory(void)
{
    mlockall(MCL_CURRENT | MCL_ONFAULT);
}

/* Takes every page fault now, from the loop's own CPU, so that the pages lie on its node. */
static int move_in(const struct process *process)
{
    struct cpu_mask cpus = {0};

    cpu_mask_add(&cpus, process->options->cpu);
    int error = cpu_mask_set_affinity(0, &cpus);
    if (error)
        return error;
    size_t bytes = sizeof(*process->memory) + process->options->sample_limit * sizeof(uint64_t);

    madvise(process->memory, bytes, MADV_POPULATE_WRITE); /* faster than a fault for each page */
    touch_for_writing((char *)process->memory, bytes);
    touch_stack();
    dl_iterate_phdr(touch_program, NULL);
    lock_memory();
    return 0;
}

static int open_engine(struct process *process, const struct open_request *request)
{
    struct engine_options options = process->options->engine;
    int error = process->move_error;

    if (error)
        return failure_set(&process->engine->failure, error,
                           "cannot move to CPU %d: %s; choose another", process->options->cpu,
                           strerror(-error));
    if (options.role == ROLE_RESPONDER)
        options.initiator = &request->address;
    process->opened = true;
    return process->ops->open(process->engine, &options);
}

static void send_reply(const struct process *process, struct reply *reply, int error)
{
    struct failure *failure = &process->engine->failure;

    if (error) {
        failure_set(failure, error, "%s", strerror(-error));
        reply->error = (uint64_t)-error;
        text_copy(reply->text, sizeof(reply->text), failure->text);
    }
    failure->error = 0;
    send(process->fd, reply, sizeof(*reply), MSG_NOSIGNAL);
}

/* Its recorder may still be writing. A slow disk must not hold up the run, though. */
#define COLLECTOR_PATIENCE_NS (100 * NS_PER_MS)

static int run_loop(const struct process *process, const struct loop_plan *plan)
{
    const struct loop_options options = {
        .ops = process->ops,
        .engine = process->engine,
        .role = process->options->engine.role,
        .memory = &process->memory->loop,
        .samples = process->memory->samples,
        .sample_limit = process->options->sample_limit,
        .clock = process->clock,
    };

    if (!plan->first_index)
        loop_reset(options.memory);
    if (plan->is_batch && options.role == ROLE_INITIATOR)
        process_await_sleep(getppid(), COLLECTOR_PATIENCE_NS);
    /* From the initiator, this would wake the collector just as the timing begins. */
    if (options.role == ROLE_RESPONDER)
        send_reply(process, &(struct reply){0}, 0);
    int error = loop_run(&options, plan);

    if (error == -ETIME) {
        if (process->ops->explain_silence)
            process->ops->explain_silence(process->engine);
        failure_set(&process->engine->failure, error,
                    "no %s for %s: the peer is frozen or the link is down; check both, or allow "
                    "more time with --timeout",
                    options.role == ROLE_INITIATOR ? "reply" : "request",
                    format_duration(plan->timeout_ns).text);
    }
    return error;
}

static int run_load(const struct process *process, const struct engine_address *peer)
{
    const struct engine_ops *ops = process->ops;
    struct loop_memory *memory = &process->memory->loop;
    uint64_t bytes = 0;
    int error = ops->connect(process->engine, peer)
                    ?: ops->begin(process->engine, process->options->engine.settings->last_bytes,
                                  &(uint64_t){0});

    while (!error && !memory->stop) {
        error = ops->flood(process->engine, &bytes);
        memory->load_bytes = bytes;
    }
    return error;
}

static int handle(struct process *process, const struct message *request, struct reply *reply)
{
    const struct engine_ops *ops = process->ops;
    struct engine *engine = process->engine;
    int result = 0;

    switch (request->type) {
    case MESSAGE_OPEN:
        result = open_engine(process, &request->open);
        reply->address = engine->address;
        reply->value = (uint64_t)process->options->cpu;
        return result;
    case MESSAGE_CONNECT:
        result = ops->connect ? ops->connect(engine, &request->peer) : 0;
        lock_memory(); /* again, for the libraries that the engine has loaded */
        reply->value = engine->info.flags;
        return result;
    case MESSAGE_BEGIN:
        result = ops->begin ? ops->begin(engine, request->message_bytes, &reply->value) : 0;
        reply->nothing_to_time = result == ENGINE_NOTHING_TO_TIME;
        return MIN(result, 0);
    case MESSAGE_RUN:
        result = run_loop(process, &request->run.plan);
        /* A poll that sleeps has no usual period. */
        if (!(engine->info.flags & SERIES_SLEEPS))
            reply->value = warm_up_poll_ns(&process->memory->loop);
        return result;
    case MESSAGE_LOAD:
        return run_load(process, &request->peer);
    case MESSAGE_END:
        engine->note[0] = '\0';
        result = ops->end ? ops->end(engine, request->complete) : 0;
        text_copy(reply->text, sizeof(reply->text), engine->note);
        return result;
    default:
        return -EINVAL;
    }
}

void worker_process_run(const struct worker_options *options, struct worker_memory *memory, int fd)
{
    const struct run_settings *settings = options->engine.settings;
    struct process process = {
        .options = options,
        .memory = memory,
        .ops = settings->perftest ? settings->engine->perftest_ops : settings->engine->ops,
        .engine = &memory->engine,
        .fd = fd,
    };
    struct message request;

    prctl(PR_SET_NAME, options->engine.is_load                  ? "whylat-load"
                       : options->engine.role == ROLE_INITIATOR ? "whylat-loop"
                                                                : "whylat-peer");
    /* Slack would be the larger part of a wake-up. */
    prctl(PR_SET_TIMERSLACK, 1);
    if (options->engine.is_load)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    /* Before the first request, so that both ends do it at once. */
    process.move_error = move_in(&process);
    fine_clock_start(&process.clock);
    while (TEMP_FAILURE_RETRY(recv(fd, &request, sizeof(request), 0)) == sizeof(request)) {
        struct reply reply = {0};

        send_reply(&process, &reply, handle(&process, &request, &reply));
    }
    if (process.opened && process.ops->close)
        process.ops->close(process.engine);
}
