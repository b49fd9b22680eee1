#include "commands/trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "commands/trace/trace_host.h"
#include "host/small_file.h"
#include "host/stop_signal.h"
#include "sources/marks/marks.h"
#include "symbols/frame_namer.h"

#define MAX_THREADS 16384
#define MAX_TRACKS 131072
#define CALM_PAUSE_NS (10 * NS_PER_MS)
#define BUSY_PAUSE_NS NS_PER_MS
#define BUSY_FILL_PERCENT 10
#define SHARED_CPU_FACTOR 5 /* each round then preempts the program */
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct trace {
    const struct trace_options *options;
    struct child *child;
    const struct feed *feed;
    struct feed span_feed;
    struct trace_host host;
    struct series_table *table;
    struct marks *marks; /* one of these two is NULL */
    struct timed_functions *functions;
    struct tracer *tracer;
    struct loop_sampling *sampling;
    struct frame_namer *namer;
    char name[NAME_MAX + 32];
    bool told_beginning;
    bool told_waiting;
};

/* A process's later children are followed by the tracer; those that it had already are not. */
static bool trace_marked_process(void *context, pid_t pid)
{
    struct trace *trace = context;

    if (trace->namer)
        frame_namer_learn(trace->namer, (uint32_t)pid);
    if (trace->options->process.argv || (kill(pid, 0) && errno == ESRCH))
        return true;
    return tracer_add_process(trace->tracer, pid) == 0;
}

static int trace_probed_process(void *context, pid_t pid)
{
    return trace_marked_process(context, pid) ? 0 : -ESRCH;
}

static int open_source(struct trace *trace)
{
    const struct trace_options *options = trace->options;
    struct child_options process = options->process;

    trace->table = series_table_new(&(struct series_table_options){
        .feed = trace->host.feed, .threshold_ns = options->threshold_ns});
    if (!trace->table)
        return log_failure(-ENOMEM, "out of memory");
    if (options->functions.count) {
        int error = child_open(&process, &trace->child);

        return error
                   ?: timed_functions_open(&options->functions, &process, trace->table,
                                           &trace->functions);
    }
    int error = marks_open(&(struct marks_options){.max_tracks = MAX_TRACKS,
                                                   .on_process = trace_marked_process,
                                                   .context = trace},
                           trace->table, &trace->marks);
    if (error)
        return error;
    process.variable = marks_variable(trace->marks);
    return child_open(&process, &trace->child);
}

static int open_tracer(struct trace *trace)
{
    struct tracer_options options = trace->options->tracer;
    struct tracer_failure failure;

    trace->span_feed = trace->functions ? timed_functions_span_feed(trace->feed) : *trace->feed;
    options.cpus = *trace_host_cpus(&trace->host);
    options.max_threads = MAX_THREADS;
    options.follow_children = true;
    if (options.stacks) {
        trace->namer = frame_namer_new();
        if (!trace->namer)
            return log_failure(-ENOMEM, "out of memory");
        options.stack_namer = (struct stack_namer){frame_namer_name, trace->namer};
    }
    int error = tracer_open(&options, &trace->tracer, &failure);
    if (error)
        return log_failure(error, "%s", failure.text);
    return tracer_describe(trace->tracer, trace->feed, PARTICIPANT_LOCAL);
}

static int aim_marks(struct trace *trace, pid_t pid)
{
    int error = marks_add_process(trace->marks, pid);

    /* A command hands its marks over by itself, whichever user it runs as. */
    if (!error || trace->options->process.argv)
        return 0;
    return log_failure(error, "cannot look for marks in %s: %s%s", trace->name, strerror(-error),
                       error == -EACCES ? "; it takes that process's user, or sudo" : "");
}

static int aim(struct trace *trace)
{
    pid_t pid = child_pid(trace->child);
    int error = loop_sampling_add_process(trace->sampling, pid);

    error = error ?: loop_sampling_describe(trace->sampling, trace->feed, PARTICIPANT_LOCAL);
    error = error ?: loop_sampling_enable(trace->sampling, true);
    if (!error && trace->options->process.argv)
        error = tracer_add_process(trace->tracer, pid);
    if (error)
        return error;
    return trace->marks
               ? aim_marks(trace, pid)
               : timed_functions_attach(trace->functions, pid,
                                        (struct timed_process_hook){trace_probed_process, trace});
}

static int introduce(struct trace *trace)
{
    char **argv = trace->options->process.argv;
    pid_t pid = child_pid(trace->child);
    char program[NAME_MAX + 1];

    if (argv)
        text_copy(program, sizeof(program), basename(argv[0]));
    else
        small_file_text(program, sizeof(program), "/proc/%d/comm", pid);
    snprintf(trace->name, sizeof(trace->name), "%s (pid %d)", program, pid);
    const char *transport = trace->options->functions.count ? "uprobes" : "marks";
    int error = feed_fact(trace->feed, PARTICIPANT_LOCAL, FACT_TRANSPORT, "%s", transport);
    return error
               ?: feed_fact(trace->feed, PARTICIPANT_LOCAL, FACT_HEADLINE, "%s  timed by %s",
                            trace->name, transport);
}

static int start(struct trace *trace)
{
    const struct trace_options *options = trace->options;
    int error = trace_host_open(&trace->host, &options->tracer.cpus, trace->feed);

    error = error ?: open_source(trace);
    error = error ?: introduce(trace);
    error = error ?: open_tracer(trace);
    error = error ?: loop_sampling_open(&options->sampling, &trace->sampling);
    error = error ?: aim(trace);
    return error ?: child_release(trace->child);
}

/* Iterations are read first, so that every span that overlaps one is in the drain after it. */
static int collect(struct trace *trace)
{
    long error = trace->marks ? marks_read(trace->marks) : timed_functions_read(trace->functions);

    error = error ?: series_table_flush(trace->table);
    if (error >= 0)
        error = tracer_drain(trace->tracer, &trace->span_feed);
    if (error >= 0)
        error = loop_sampling_drain(trace->sampling, trace->feed);
    if (error >= 0)
        error = trace_host_poll(&trace->host);
    return (int)error ?: series_table_sync(trace->table);
}

static uint64_t pause_ns(const struct trace *trace)
{
    unsigned fill = trace->marks ? marks_fill_percent(trace->marks)
                                 : timed_functions_fill_percent(trace->functions);

    fill = MAX(fill, tracer_fill_percent(trace->tracer));
    uint64_t ns = fill >= BUSY_FILL_PERCENT ? BUSY_PAUSE_NS : CALM_PAUSE_NS;
    return trace->host.has_spare_cpu ? ns : ns * SHARED_CPU_FACTOR;
}

/* With -p nothing else shows that the measurement has begun, or why it has not. */
static void tell_progress(struct trace *trace, uint64_t elapsed_ns)
{
    bool has_begun = trace->functions || marks_found(trace->marks);

    if (has_begun && !trace->told_beginning)
        log_info("timing %s; Ctrl-C prints the report", trace->name);
    trace->told_beginning = has_begun;
    if (!has_begun && !trace->told_waiting && elapsed_ns > PATIENCE_NS) {
        log_warning("no marks in %s so far; a program without them needs --function", trace->name);
        trace->told_waiting = true;
    }
}

static int follow(struct trace *trace)
{
    uint64_t start_ns = clock_now_ns();
    uint64_t duration_ns = trace->options->duration_ns ?: UINT64_MAX;
    int error = 0;

    for (uint64_t elapsed_ns = 0; !error && elapsed_ns < duration_ns && !stop_signal_received();
         elapsed_ns = clock_now_ns() - start_ns) {
        if (!trace->options->process.argv)
            tell_progress(trace, elapsed_ns);
        if (child_wait(trace->child, MIN(pause_ns(trace), duration_ns - elapsed_ns)))
            break;
        error = collect(trace);
    }
    return error;
}

static int explain_silence(const struct trace *trace)
{
    if (trace->functions)
        return log_failure(-ENODATA, "no timed function returned in %s; " WHY_NO_CALLS,
                           trace->name);
    if (marks_found(trace->marks))
        return log_failure(-ENODATA, "%s has marks, but no span of it began and ended meanwhile",
                           trace->name);
    return log_failure(-ENODATA,
                       "found no marks in %s; put whylat_begin and whylat_end of whylat/mark.h "
                       "around its loop's body, or time a function with --function",
                       trace->name);
}

static int finish(struct trace *trace)
{
    int error =
        trace->marks ? marks_finish(trace->marks) : timed_functions_finish(trace->functions);

    error = error ?: series_table_finish(trace->table);
    error = error ?: tracer_finish(trace->tracer, &trace->span_feed);
    error = error ?: loop_sampling_finish(trace->sampling, trace->feed);
    error = error ?: trace_host_finish(&trace->host);
    error = error ?: series_table_sync(trace->table);
    return error || series_table_count(trace->table) ? error : explain_silence(trace);
}

int trace_measure(const struct trace_options *options, const struct feed *feed,
                  struct child **child)
{
    struct trace trace = {.options = options, .feed = feed};
    int error = start(&trace);

    error = error ?: follow(&trace);
    error = error ?: finish(&trace);
    marks_close(trace.marks);
    timed_functions_close(trace.functions);
    loop_sampling_close(trace.sampling);
    tracer_close(trace.tracer);
    frame_namer_free(trace.namer);
    series_table_free(trace.table);
    trace_host_close(&trace.host);
    *child = trace.child;
    return error;
}
