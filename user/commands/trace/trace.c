#include "commands/trace/trace.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "host/small_file.h"

#define MAX_THREADS 16384
#define SHORTEST_PAUSE_NS NS_PER_MS
#define CALM_PAUSE_NS (10 * NS_PER_MS)
#define SHARING_PAUSE_NS (50 * NS_PER_MS) /* each round then preempts the program */
#define ALWAYS_SENT_NS (500 * NS_PER_US)
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct trace {
    const struct trace_options *options;
    struct measurement *measurement;
    char name[NAME_MAX + 32];
    uint64_t began_ns;
    bool told_beginning;
    bool told_waiting;
};

static struct measurement_options options_of(const struct trace_options *options,
                                             const struct feed *feed, struct failure *failure)
{
    struct measurement_options measurement = {
        .feed = feed,
        .failure = failure,
        .sources = {.marks.wanted = !options->functions.count, .functions = options->functions},
        .series = {.threshold_ns = options->threshold_ns, .always_sent_ns = ALWAYS_SENT_NS},
        .targets = {.command = options->process,
                    .pids = {options->process.pid},
                    .pid_count = !options->process.argv},
        .program_cpus = options->tracer.cpus,
        .tracer = options->tracer,
        .sampling = options->sampling,
        .pacing = {SHORTEST_PAUSE_NS, CALM_PAUSE_NS, SHARING_PAUSE_NS},
        .duration_ns = options->duration_ns,
    };

    measurement.tracer.max_threads = MAX_THREADS;
    return measurement;
}

static int introduce(struct trace *trace, const struct feed *feed)
{
    char **argv = trace->options->process.argv;
    pid_t pid = argv ? child_pid(measurement_targets(trace->measurement)->command)
                     : trace->options->process.pid;
    const char *sources = measurement_source_names(trace->measurement);
    char program[NAME_MAX + 1];

    if (argv)
        text_copy(program, sizeof(program), basename(argv[0]));
    else
        small_file_text(program, sizeof(program), "/proc/%d/comm", pid);
    snprintf(trace->name, sizeof(trace->name), "%s (pid %d)", program, pid);
    return feed_fact(feed, PARTICIPANT_LOCAL, FACT_TRANSPORT, "%s", sources)
               ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_HEADLINE, "%s  timed by %s", trace->name,
                            sources);
}

/* With -p nothing else shows that the measurement has begun, or why it has not. */
static void tell_progress(struct trace *trace)
{
    const char *awaited = measurement_awaited(trace->measurement);

    if (!awaited && !trace->told_beginning)
        log_info("timing %s; Ctrl-C prints the report", trace->name);
    trace->told_beginning = !awaited;
    if (awaited && !trace->told_waiting && clock_now_ns() - trace->began_ns > PATIENCE_NS) {
        log_warning("no %s in %s so far; a program without them needs --function", awaited,
                    trace->name);
        trace->told_waiting = true;
    }
}

static int follow(struct trace *trace)
{
    int error = 0;

    trace->began_ns = clock_now_ns();
    while (!error) {
        if (!trace->options->process.argv)
            tell_progress(trace);
        if (!measurement_wait(trace->measurement))
            return measurement_end(trace->measurement, true);
        error = measurement_round(trace->measurement);
    }
    return error;
}

int trace_measure(const struct trace_options *options, const struct feed *feed, int *command_status)
{
    struct trace trace = {.options = options};
    struct failure failure = {0};
    const struct measurement_options settings = options_of(options, feed, &failure);
    int error = measurement_open(&settings, &trace.measurement);

    error = error ?: measurement_begin(trace.measurement);
    error = error ?: introduce(&trace, feed);
    error = error ?: follow(&trace);
    error = error ?: measurement_check_silence(trace.measurement, trace.name);
    failure_log(&failure);
    *command_status = measurement_close(trace.measurement);
    return error;
}
