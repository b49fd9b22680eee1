#include "sources/code/own_code.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sources/code/path_reader.h"
#include "sources/code/runtimes.h"

#define MAX_PATHS_OF_THREAD 512
#define PATH_MEMORY_NS (2 * NS_PER_SECOND)
#define EAGER_PROCESSES 64 /* whose mappings are read before any is needed */
#define MAX_PROCESSES 1024 /* then all names are read anew */
#define USUAL_PATHS_AT_ONCE 64
#define SHOWN_FRAMES 12
/* Before the first sample and after the last, in the time between two looks. */
#define EDGE_NS (200 * NS_PER_US)

/* A sample that is still in the kernel's log. */
struct logged {
    uint64_t time_ns;
    uint64_t number;
    uint32_t tid;
    uint16_t cpu;
    bool was_asked;
    bool is_taken;
};

NAMED_VECTOR(call_paths, struct call_path);

struct own_code {
    struct tracer *tracer;
    const struct cpu_logs *logs;
    const struct feed *feed;
    struct path_reader *reader;
    VECTOR(struct logged) logged; /* by thread and time, once is_sorted */
    struct map threads;           /* the call paths of each, in time order */
    struct map usual;             /* by series */
    struct code_sample copy;
    uint64_t pruned_ns;
    unsigned fill_percent;
    unsigned turnover_percent;
    bool is_sorted;
    bool told_of_symbols;
    uint64_t heads[]; /* of each CPU's log, when it was last listed */
};

struct own_code *own_code_new(struct tracer *tracer, const struct feed *feed)
{
    const struct cpu_logs *logs = tracer_logs(tracer);
    struct own_code *code = calloc(1, sizeof(*code) + logs->cpu_count * sizeof(*code->heads));

    if (!code)
        return NULL;
    code->tracer = tracer;
    code->logs = logs;
    code->feed = feed;
    code->threads = MAP_OF(uint32_t, struct call_paths);
    code->usual = MAP_OF(const void *, struct usual_code);
    code->reader = path_reader_new(tracer, feed->names);
    if (code->reader)
        return code;
    free(code);
    return NULL;
}

static void forget_paths(struct own_code *code)
{
    struct call_paths *paths = NULL;
    struct usual_code *usual = NULL;

    for (size_t cursor = 0; (paths = map_next(&code->threads, &cursor, NULL));)
        vector_free(paths);
    for (size_t cursor = 0; (usual = map_next(&code->usual, &cursor, NULL));)
        usual_code_free(usual);
    map_free(&code->threads);
    map_free(&code->usual);
}

void own_code_free(struct own_code *code)
{
    if (!code)
        return;
    forget_paths(code);
    vector_free(&code->logged);
    path_reader_free(code->reader);
    free(code);
}

unsigned own_code_fill_percent(const struct own_code *code)
{
    return code->fill_percent;
}

unsigned own_code_turnover_percent(const struct own_code *code)
{
    return code->turnover_percent;
}

static uint64_t own_ns(const struct own_code *code, uint64_t kernel_ns)
{
    return kernel_ns + (uint64_t)tracer_clock_offset_ns(code->tracer);
}

static int list_cpu(struct own_code *code, unsigned cpu)
{
    uint64_t head = cpu_log_head(code->logs, LOG_SAMPLES, cpu);
    uint64_t size = code->logs->sizes[LOG_SAMPLES];
    unsigned asked = 0;

    for (uint64_t number = MAX(code->heads[cpu], SATURATING_SUB(head + 1, size)); number < head;
         number++) {
        const struct code_sample *sample = cpu_log_entry(code->logs, LOG_SAMPLES, cpu, number);
        const struct logged logged = {own_ns(code, sample->time_ns),
                                      number,
                                      sample->tid,
                                      (uint16_t)cpu,
                                      sample->was_asked,
                                      false};

        if (vector_push(&code->logged, logged))
            return -ENOMEM;
        asked += logged.was_asked;
        if (sample->is_traced && sample->syscall < 0 &&
            path_reader_process_count(code->reader) < EAGER_PROCESSES)
            path_reader_meet(code->reader, sample);
    }
    unsigned percent = (unsigned)(MIN(head - code->heads[cpu], size) * 100 / size);

    code->turnover_percent = MAX(code->turnover_percent, percent);
    code->fill_percent = MAX(code->fill_percent, asked ? percent : 0);
    code->heads[cpu] = head;
    return 0;
}

static int list_samples(struct own_code *code)
{
    size_t kept = 0;
    int error = 0;

    vector_for_each (logged, &code->logged)
        if (!logged->is_taken &&
            code->heads[logged->cpu] - logged->number < code->logs->sizes[LOG_SAMPLES])
            code->logged.items[kept++] = *logged;
    code->logged.count = kept;
    code->fill_percent = code->turnover_percent = 0;
    code->is_sorted = false;
    for (unsigned cpu = 0; cpu < code->logs->cpu_count && !error; cpu++)
        error = list_cpu(code, cpu);
    return error;
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct logged *a = left;
    const struct logged *b = right;

    return COMPARE(a->tid, b->tid) ?: COMPARE(a->time_ns, b->time_ns);
}

/* The place of a thread's first sample from an instant on. */
static size_t find_logged(struct own_code *code, uint32_t tid, uint64_t from_ns)
{
    const struct logged wanted = {.time_ns = from_ns, .tid = tid};
    size_t low = 0;

    if (!code->is_sorted)
        vector_sort(&code->logged, by_thread_and_time);
    code->is_sorted = true;
    for (size_t high = code->logged.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (by_thread_and_time(&code->logged.items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False if the kernel has overwritten it, or it was taken before. */
static bool take(struct own_code *code, struct logged *logged, struct call_path *path)
{
    if (logged->is_taken)
        return false;
    logged->is_taken = true;
    code->copy = *(const struct code_sample *)cpu_log_entry(code->logs, LOG_SAMPLES, logged->cpu,
                                                            logged->number);
    if (!cpu_log_is_intact(code->logs, LOG_SAMPLES, logged->cpu, logged->number))
        return false;
    path->time_ns = own_ns(code, code->copy.time_ns);
    path->since_ns = own_ns(code, code->copy.since_ns);
    path->omitted_percent = (uint8_t)MIN(code->copy.omitted_percent, 100);
    path->cpu = logged->cpu;
    path_reader_read(code->reader, &code->copy, path);
    return true;
}

/* Every other path goes, and its neighbour stands for its time. */
static void thin(struct call_paths *paths)
{
    for (size_t i = 0; i < paths->count / 2; i++) {
        const struct call_path *gone = &paths->items[2 * i];
        struct call_path kept = gone[1];

        kept.since_ns =
            SATURATING_SUB(MAX(kept.since_ns, gone->time_ns), gone->time_ns - gone->since_ns);
        paths->items[i] = kept;
    }
    paths->count /= 2;
}

static int keep_path(struct call_paths *paths, const struct call_path *path)
{
    if (paths->count == MAX_PATHS_OF_THREAD)
        thin(paths);
    if (vector_push(paths, *path))
        return -ENOMEM;
    for (struct call_path *place = paths->items + paths->count - 1;
         place > paths->items && place[-1].time_ns > path->time_ns; place--) {
        place[0] = place[-1];
        place[-1] = *path;
    }
    return 0;
}

/* A view of the thread's paths of that time, until the next call. */
static int paths_of(struct own_code *code, uint32_t tid, uint64_t start_ns, uint64_t end_ns,
                    struct call_paths *view)
{
    struct call_paths *paths = map_find(&code->threads, &tid);
    struct call_path path;

    for (size_t i = find_logged(code, tid, start_ns); i < code->logged.count; i++) {
        struct logged *logged = &code->logged.items[i];

        if (logged->tid != tid || logged->time_ns > end_ns)
            break;
        if (!take(code, logged, &path))
            continue;
        paths = paths ?: map_insert(&code->threads, &tid);
        if (!paths || keep_path(paths, &path))
            return -ENOMEM;
    }
    *view = paths ? *paths : (struct call_paths){0};
    while (view->count && view->items[view->count - 1].time_ns > end_ns)
        view->count--;
    for (; view->count && view->items->time_ns < start_ns; view->count--)
        view->items++;
    return 0;
}

/* The timer's samples that no slow iteration has taken show what is usual. */
static const struct usual_code *learn_usual(struct own_code *code, const struct slow_window *window)
{
    struct usual_code *usual = map_insert(&code->usual, &window->series);
    size_t place = find_logged(code, window->tid, window->start_ns);
    struct call_path path;

    for (size_t taken = 0; usual && place-- > 0 && taken < USUAL_PATHS_AT_ONCE;) {
        struct logged *logged = &code->logged.items[place];

        if (logged->tid != window->tid)
            break;
        if (logged->was_asked || !take(code, logged, &path) || path.frames->type == FRAME_SYSCALL)
            continue;
        usual_code_add(usual, &path);
        taken++;
    }
    return usual;
}

static const char *stack_text(const struct own_code *code, const struct call_path *path)
{
    char text[NAMES_MAX_LENGTH / 4] = "";

    for (size_t i = MIN(path->depth, SHOWN_FRAMES); i-- > 0;) {
        size_t used = strlen(text);

        if (path->frames[i].type != FRAME_COLLECTOR &&
            (!i || path->frames[i].name != path->frames[i - 1].name))
            snprintf(text + used, sizeof(text) - used, "%s%.200s", used ? ";" : "",
                     path->frames[i].name);
    }
    return names_intern(code->feed->names, text);
}

static void describe(struct own_code *code, const struct named_code *named, struct span *span)
{
    struct names *names = code->feed->names;
    const char *name = named->frame.name;

    span->kind = named->frame.type == FRAME_SYSCALL ? KIND_SYSCALL : KIND_CODE;
    span->flags = SPAN_SAMPLED;
    span->name = names_intern(names, name ?: NAME_OWN_CODE);
    if (named->path && named->frame.type <= FRAME_COLLECTOR)
        span->stack = stack_text(code, named->path);
    if (named->frame.type == FRAME_COLLECTOR) {
        span->detail = span->name;
        span->name = names_intern(names, "garbage collection");
    } else if (named->frame.type == FRAME_KERNEL_WORK) {
        span->detail = names_intern(names, "kernel work on the way back to user mode");
        span->mechanism = text_equal(name, "task_numa_work") ? MECHANISM_NUMA_HINT : MECHANISM_NONE;
    } else if (named->frame.type == FRAME_UNNAMED) {
        span->detail = names_intern(names, "no symbols");
    }
}

static int tell_of_symbols(struct own_code *code, const struct named_code *named)
{
    if (named->frame.type != FRAME_UNNAMED || code->told_of_symbols)
        return 0;
    code->told_of_symbols = true;
    return feed_note(
        code->feed, PARTICIPANT_LOCAL,
        "%s has no symbols, so its functions cannot be named: install its debug package, build it "
        "without strip, or have its JIT write /tmp/perf-PID.map, as node --perf-basic-prof does",
        named->frame.name);
}

/* Syscalls have spans of their own. */
static size_t copy_own_paths(struct call_paths *own, const struct call_paths *all)
{
    own->count = 0;
    vector_for_each (path, all)
        if (path->frames->type != FRAME_SYSCALL && vector_push(own, *path))
            break;
    return own->count;
}

/* Traced events claim their own time. What has no span must not pass for code. */
static uint64_t most_code_ns(const struct own_code *code, const struct slow_window *window,
                             const struct call_paths *all)
{
    uint64_t ns = window->end_ns - window->start_ns;

    if (!tracer_omits_events(code->tracer))
        return ns;
    return SATURATING_SUB(ns,
                          window->median_ns + code_ruled_out_ns(all->items, all->count,
                                                                window->start_ns, window->end_ns));
}

static int send_window(struct own_code *code, const struct slow_window *window,
                       struct call_paths *own)
{
    struct call_paths all = {0};
    int error = paths_of(code, window->tid, window->start_ns, window->end_ns, &all);

    if (error || !copy_own_paths(own, &all))
        return error;
    uint64_t ns = window->end_ns - window->start_ns;
    /* Beside a much longer time, what is usual cannot matter. */
    const struct usual_code *usual = ns < 16 * window->median_ns ? learn_usual(code, window) : NULL;
    struct named_code named = code_name_of(own->items, own->count, window->start_ns, window->end_ns,
                                           window->median_ns, usual);
    struct event event = {.type = EVENT_SPAN,
                          .span = {window->start_ns, .tid = window->tid, .cpu = own->items->cpu}};
    uint64_t edges_ns = window->overdue_ns + EDGE_NS + named.sampled_ns / 2;

    event.span.end_ns =
        window->start_ns + MIN(named.sampled_ns + edges_ns, most_code_ns(code, window, &all));
    describe(code, &named, &event.span);
    return sink_send(&code->feed->sink, &event) ?: tell_of_symbols(code, &named);
}

struct pruning {
    const struct slow_windows *windows;
    uint64_t from_ns;
};

static bool prune_thread(const void *tid, void *value, const void *context)
{
    const struct pruning *pruning = context;
    struct call_paths *paths = value;
    uint64_t from_ns = pruning->from_ns;
    size_t gone = 0;

    vector_for_each (window, pruning->windows)
        from_ns = window->tid == *(const uint32_t *)tid ? MIN(from_ns, window->start_ns) : from_ns;
    while (gone < paths->count && paths->items[gone].time_ns < from_ns)
        gone++;
    paths->count -= gone;
    if (paths->count)
        memmove(paths->items, paths->items + gone, paths->count * sizeof(*paths->items));
    else
        vector_free(paths);
    return !paths->count;
}

static void prune(struct own_code *code, const struct slow_windows *windows, uint64_t now_ns)
{
    code->pruned_ns = now_ns;
    map_remove_if(&code->threads, prune_thread,
                  &(struct pruning){windows, SATURATING_SUB(now_ns, PATH_MEMORY_NS)});
}

static int renew_reader(struct own_code *code)
{
    forget_paths(code);
    path_reader_free(code->reader);
    code->reader = path_reader_new(code->tracer, code->feed->names);
    return code->reader ? 0 : -ENOMEM;
}

int own_code_send(struct own_code *code, const struct slow_windows *windows)
{
    struct call_paths own = {0};
    uint64_t now_ns = clock_now_ns();
    int error = path_reader_process_count(code->reader) < MAX_PROCESSES ? 0 : renew_reader(code);

    error = error ?: list_samples(code);
    /* All take their samples first, so that none of those passes for usual. */
    vector_for_each (window, windows)
        if (!error && window->overdue_ns)
            error = paths_of(code, window->tid, window->start_ns, window->end_ns,
                             &(struct call_paths){0});
    vector_for_each (window, windows)
        if (!error && window->overdue_ns && !window->goes_on)
            error = send_window(code, window, &own);
    vector_free(&own);
    if (now_ns - code->pruned_ns >= PATH_MEMORY_NS / 4)
        prune(code, windows, now_ns);
    return error;
}

bool own_code_name_thread(void *context, const char *comm, struct span *span)
{
    struct own_code *code = context;
    struct call_paths paths = {0};
    struct code_frame by_name = runtime_frame_of_thread(comm);

    if (paths_of(code, span->tid, span->start_ns, span->end_ns, &paths))
        return false;
    struct named_code named =
        code_name_of(paths.items, paths.count, span->start_ns, span->end_ns, 0, NULL);

    if (by_name.name && named.frame.type != FRAME_COLLECTOR)
        named.frame = by_name;
    if (named.frame.name)
        describe(code, &named, span);
    return named.frame.name;
}
