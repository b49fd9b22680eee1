/* Watches CPUs, processes, a cgroup, marks or functions on this host, in a few rounds a second. */
#include <string.h>
#include <unistd.h>

#include "base/format.h"
#include "base/log.h"
#include "commands/watch/counts.h"
#include "commands/watch/watch.h"

#define CALM_PAUSE_NS (500 * NS_PER_MS)
#define SHORTEST_PAUSE_NS (25 * NS_PER_MS)
#define MAX_THREADS 8192
#define ALL_RINGS_BYTES (2U << 20)
#define ALL_LOGS_BYTES (4U << 20)
#define SMALLEST_RING_BYTES (32U << 10)
#define LARGEST_RING_BYTES (512U << 10)

#define THRESHOLDS_PER_FLOOR 8 /* a span below an eighth of the threshold stays in the kernel */
#define FLOOR_WITHOUT_THRESHOLD_NS NS_PER_US
#define LONGEST_JOIN_NS (5 * NS_PER_US)

#define MAX_MARKED_NAMES 32
#define REFERENCE_PERIOD_NS (20 * NS_PER_MS)
#define SEARCH_PERIOD_NS (2 * NS_PER_SECOND)
#define ALWAYS_SENT_NS (2 * NS_PER_MS)
/* A shorter wait is over before a line could warn of it. */
#define RAISE_AFTER_NS (100 * NS_PER_MS)

static bool has_processes(const struct target_options *targets)
{
    return targets->pid_count || targets->command.argv || targets->cgroup;
}

static size_t ring_bytes_for(const struct cpu_mask *cpus)
{
    size_t count = (size_t)(cpu_mask_count(cpus) ?: sysconf(_SC_NPROCESSORS_CONF));
    size_t bytes = LARGEST_RING_BYTES;

    while (bytes > SMALLEST_RING_BYTES && bytes * count > ALL_RINGS_BYTES)
        bytes /= 2;
    return bytes;
}

struct measurement_options watch_host_options(const struct watch_options *options,
                                              const struct feed *feed, struct failure *failure)
{
    const struct target_options *targets = &options->targets;
    bool has_programs = watch_times_programs(options);
    uint64_t threshold_ns = options->threshold_ns ?: WATCH_DEFAULT_THRESHOLD_NS;
    uint64_t floor_ns =
        options->threshold_ns || !has_programs ? threshold_ns / THRESHOLDS_PER_FLOOR : 0;
    struct measurement_options host = {
        .feed = feed,
        .failure = failure,
        .sources.marks = {options->marks, targets->cgroup || !has_processes(targets),
                          REFERENCE_PERIOD_NS, SEARCH_PERIOD_NS},
        .sources.functions = options->functions,
        .sources.event_loop = options->event_loop,
        .series = {.threshold_ns = options->threshold_ns,
                   .always_sent_ns = ALWAYS_SENT_NS,
                   .raise_after_ns = RAISE_AFTER_NS,
                   .max_series = MAX_MARKED_NAMES + options->functions.count},
        .targets = *targets,
        .tracer = options->tracer,
        .pacing = {SHORTEST_PAUSE_NS, CALM_PAUSE_NS, CALM_PAUSE_NS},
        .duration_ns = options->duration_ns,
        .is_continuous = true,
    };

    host.tracer.min_span_ns = floor_ns ?: FLOOR_WITHOUT_THRESHOLD_NS;
    /* With marks or functions, the processes are timed by those, and only CPUs by interruptions. */
    if (!has_programs || cpu_mask_count(&targets->cpus))
        host.sources.interruptions = (struct interruptions_request){
            .threshold_ns = threshold_ns, .join_ns = MIN(host.tracer.min_span_ns, LONGEST_JOIN_NS)};
    if (has_programs)
        host.sources.interruptions.cpus = targets->cpus;
    if (!has_programs && !has_processes(targets))
        host.program_cpus = targets->cpus;
    host.tracer.ring_bytes = options->tracer.ring_bytes ?: ring_bytes_for(&host.program_cpus);
    host.tracer.max_threads = MAX_THREADS;
    host.tracer.skip_sleeps = !has_programs;
    host.tracer.log_bytes = ALL_LOGS_BYTES;
    host.sources.event_loop.reference_period_ns = REFERENCE_PERIOD_NS;
    /* An interruption holds neither a wait nor the program's own code. */
    if (!has_programs)
        host.tracer.sources &= ~(SOURCE_CHAINS | SOURCE_CODE);
    return host;
}

static const char *join(struct names *names, const char *list, const char *separator,
                        const char *item)
{
    return list && item ? names_format(names, "%s%s%s", list, separator, item) : list ?: item;
}

static const char *describe_timed(const struct watch_options *options, struct names *names)
{
    const char *text = options->marks ? "marks" : NULL;

    text = join(names, text, " and ", options->functions.count ? "functions" : NULL);
    return join(names, text, " and ", options->event_loop.wanted ? "event loops" : NULL);
}

/* "cpu 2-3 and the marks of pid 41,42" */
static const char *describe_targets(const struct watch_options *options, struct names *names)
{
    const struct target_options *targets = &options->targets;
    const char *text = NULL;
    char cpus[256];

    for (size_t i = 0; i < targets->pid_count; i++)
        text =
            join(names, text, ",", names_format(names, "%s%d", i ? "" : "pid ", targets->pids[i]));
    text = join(names, text, " and ",
                targets->command.argv ? basename(targets->command.argv[0]) : NULL);
    text = join(names, text, " and ",
                targets->cgroup ? names_format(names, "cgroup %s", targets->cgroup) : NULL);
    if (watch_times_programs(options))
        text = names_format(names, "the %s of %s", describe_timed(options, names),
                            text ?: "every process");
    if (!cpu_mask_count(&targets->cpus))
        return text;
    return join(names,
                names_format(names, "cpu %s", cpu_mask_format(&targets->cpus, cpus, sizeof(cpus))),
                " and ", text);
}

static int begin_session(struct watch_stream *stream, struct measurement *measurement,
                         bool is_first)
{
    const struct watch_options *options = stream->options;
    const struct feed *feed = &stream->feed;
    uint64_t threshold_ns = options->threshold_ns
                                ?: watch_times_programs(options) ? 0
                                                                 : WATCH_DEFAULT_THRESHOLD_NS;
    int error = watch_stream_begin_session(stream) ?: measurement_begin(measurement);

    if (error)
        return error;
    const char *target = describe_targets(options, feed->names);

    metrics_set(stream->metrics, METRIC_TARGET_UP, NO_LABELS,
                measurement_targets(measurement)->is_up);
    if (is_first)
        log_info("watching %s%s%s", target, threshold_ns ? " for delays above " : "",
                 threshold_ns ? format_duration(threshold_ns).text : "");
    return feed_fact(feed, PARTICIPANT_LOCAL, FACT_HEADLINE, "watching %s", target)
               ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_TRANSPORT, "%s",
                            measurement_source_names(measurement));
}

static int run_session(struct watch_stream *stream, struct measurement *measurement,
                       struct watch_counts *counts)
{
    int error = 0;

    while (!error) {
        stream->is_over |= !measurement_wait(measurement);
        if (watch_stream_session_is_over(stream))
            return measurement_end(measurement, stream->is_over = watch_stream_is_over(stream));
        error = measurement_round(measurement) ?: watch_counts_poll(counts);
        metrics_set(stream->metrics, METRIC_TARGET_UP, NO_LABELS,
                    measurement_targets(measurement)->is_up);
        watch_stream_poll(stream);
    }
    return error;
}

int watch_host(struct watch_stream *stream, struct measurement *measurement,
               struct failure *failure)
{
    struct watch_counts counts;
    int error = watch_counts_open(&counts, stream->options, stream->metrics);

    measurement_targets(measurement)->counter = counts.counter;
    for (bool is_first = true, is_over = false; !error && !is_over; is_first = false) {
        error = begin_session(stream, measurement, is_first);
        error = error
                    ?: failure_check(failure, run_session(stream, measurement, &counts),
                                     "go on watching");
        is_over = stream->is_over;
        watch_stream_end_session(stream);
    }
    watch_counts_close(&counts);
    return error;
}
