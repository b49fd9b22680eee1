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
    const struct feed *feed;
    const char *sources;
    char name[NAME_MAX + 32];
    uint64_t began_ns;
    bool told_beginning;
    bool told_waiting;
};

static struct measurement_options options_of(const struct trace_options *options,
                                             const struct feed *feed, struct failure *failure)
{
    bool has_no_choice =
        !options->functions.count && !options->event_loop.wanted && !options->verbs;
    struct measurement_options measurement = {
        .feed = feed,
        .failure = failure,
        .sources = {.marks.wanted = has_no_choice,
                    .functions = options->functions,
                    .event_loop = options->event_loop,
                    .verbs = options->verbs},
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

    if (has_no_choice && options->tracer.sources & SOURCE_SYSCALL)
        measurement.sources.event_loop =
            (struct event_loop_request){.wanted = true, .is_guess = true};
    /* A request's time is the fabric's or the poller's, and never a function's. */
    if (options->verbs && !options->functions.count && !options->event_loop.wanted)
        measurement.tracer.sources &= ~SOURCE_CODE;
    measurement.tracer.max_threads = MAX_THREADS;
    return measurement;
}

static void name_program(struct trace *trace)
{
    char **argv = trace->options->process.argv;
    pid_t pid = argv ? child_pid(measurement_targets(trace->measurement)->command)
                     : trace->options->process.pid;
    char program[NAME_MAX + 1];

    if (argv)
        text_copy(program, sizeof(program), basename(argv[0]));
    else
        small_file_text(program, sizeof(program), "/proc/%d/comm", pid);
    snprintf(trace->name, sizeof(trace->name), "%s (pid %d)", program, pid);
}

/* Again whenever that changes, so that a recording that is cut short has it too. */
static int introduce(struct trace *trace)
{
    const char *sources = measurement_source_names(trace->measurement);

    if (sources == trace->sources)
        return 0;
    trace->sources = sources;
    return feed_fact(trace->feed, PARTICIPANT_LOCAL, FACT_TRANSPORT, "%s", sources)
               ?: feed_fact(trace->feed, PARTICIPANT_LOCAL, FACT_HEADLINE, "%s  timed by %s",
                            trace->name, sources);
}

/* With -p nothing else shows that the measurement has begun, or why it has not. */
static void tell_progress(struct trace *trace)
{
    const char *awaited = measurement_awaited(trace->measurement);

    if (!awaited && !trace->told_beginning)
        log_info("timing %s; Ctrl-C prints the report", trace->name);
    trace->told_beginning = !awaited;
    if (awaited && !trace->told_waiting && clock_now_ns() - trace->began_ns > PATIENCE_NS) {
        log_warning(
            "nothing to time in %s so far; give it work, or name a function with --function",
            trace->name);
        trace->told_waiting = true;
    }
}

static int follow(struct trace *trace)
{
    int error = 0;

    trace->began_ns = clock_now_ns();
    name_program(trace);
    while (!error) {
        if (!trace->options->process.argv)
            tell_progress(trace);
        if ((error = introduce(trace)))
            break;
        if (!measurement_wait(trace->measurement))
            return measurement_end(trace->measurement, true) ?: introduce(trace);
        error = measurement_round(trace->measurement);
    }
    return error;
}

int trace_measure(const struct trace_options *options, const struct feed *feed, int *command_status)
{
    struct trace trace = {.options = options, .feed = feed};
    struct failure failure = {0};
    const struct measurement_options settings = options_of(options, feed, &failure);
    int error = measurement_open(&settings, &trace.measurement);

    error = error ?: measurement_begin(trace.measurement);
    error = error ?: follow(&trace);
    error = error ?: measurement_check_silence(trace.measurement, trace.name);
    failure_log(&failure);
    *command_status = measurement_close(trace.measurement);
    return error;
}
