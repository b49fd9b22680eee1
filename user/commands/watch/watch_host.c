/* Watches CPUs, processes, a cgroup or marks on this host, in a few rounds a second. */
#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "base/format.h"
#include "base/log.h"
#include "commands/watch/counts.h"
#include "commands/watch/shedding.h"
#include "commands/watch/watch.h"
#include "commands/watch/watch_targets.h"
#include "explain/interruptions.h"
#include "host/host_facts.h"
#include "sources/marks/marks.h"

#define CALM_PAUSE_NS (500 * NS_PER_MS)
#define SHORTEST_PAUSE_NS (25 * NS_PER_MS)
#define TARGET_FILL_PERCENT 20
#define CHECK_PERIOD_NS (950 * NS_PER_MS)
#define MAX_THREADS 8192
#define ALL_RINGS_BYTES (2U << 20)
#define SMALLEST_RING_BYTES (32U << 10)
#define LARGEST_RING_BYTES (512U << 10)

#define THRESHOLDS_PER_FLOOR 8 /* a span below an eighth of the threshold stays in the kernel */
#define FLOOR_WITHOUT_THRESHOLD_NS NS_PER_US
#define LONGEST_JOIN_NS (5 * NS_PER_US)
#define CLOSING_DELAY_NS (20 * NS_PER_MS) /* for the span that continues an interruption */
#define HISTORY_NS (5 * NS_PER_SECOND)

#define MAX_MARKED_NAMES 32
#define MAX_MARKED_TRACKS 1024
#define REFERENCE_PERIOD_NS (20 * NS_PER_MS)
#define SEARCH_PERIOD_NS (2 * NS_PER_SECOND)

struct host {
    const struct watch_options *options;
    struct watch_stream *stream;
    struct watch_targets *targets;
    struct tracer *tracer;
    struct watch_counts counts;
    struct shedding shedding;
    uint64_t pause_ns;
    uint64_t checked_ns;

    /* Of the session: the last two with marks, and the others without. */
    struct interruptions interruptions;
    uint64_t snapshot_count;
    uint64_t began_ns;
    struct series_table *table;
    struct marks *marks;
};

static int open_tracer(struct host *host)
{
    struct tracer_options options = host->options->tracer;
    struct tracer_failure failure;
    size_t ring_bytes = LARGEST_RING_BYTES;

    options.cpus = host->targets->traced_cpus;
    while (ring_bytes > SMALLEST_RING_BYTES &&
           ring_bytes * (size_t)cpu_mask_count(&options.cpus) > ALL_RINGS_BYTES)
        ring_bytes /= 2;
    options.ring_bytes = options.ring_bytes ?: ring_bytes;
    options.max_threads = MAX_THREADS;
    options.min_span_ns =
        host->options->threshold_ns / THRESHOLDS_PER_FLOOR ?: FLOOR_WITHOUT_THRESHOLD_NS;
    options.follow_children = host->options->target == WATCH_PROCESSES;
    options.skip_sleeps = host->options->target != WATCH_MARKS;
    int error = tracer_open(&options, &host->tracer, &failure);
    host->shedding = (struct shedding){.tracer = host->tracer,
                                       .metrics = host->stream->metrics,
                                       .usual_floor_ns = options.min_span_ns};
    return error ? log_failure(error, "%s", failure.text) : 0;
}

static bool trace_marked_process(void *targets, pid_t pid)
{
    return watch_targets_add_process(targets, pid) == 0;
}

static int begin_marks(struct host *host)
{
    const struct watch_options *options = host->options;
    const struct marks_options marks = {.reference_period_ns = REFERENCE_PERIOD_NS,
                                        .search_period_ns = SEARCH_PERIOD_NS,
                                        .max_tracks = MAX_MARKED_TRACKS,
                                        .whole_host = !options->pid_count,
                                        .on_process = trace_marked_process,
                                        .context = host->targets};

    host->table = series_table_new(&(struct series_table_options){
        host->stream->feed, options->threshold_ns, MAX_MARKED_NAMES});
    int error = host->table ? marks_open(&marks, host->table, &host->marks) : -ENOMEM;
    for (size_t i = 0; i < options->pid_count && !error; i++) {
        bool has_ended = host->targets->pidfds[i] < 0;

        error = has_ended ? 0 : marks_add_process(host->marks, options->pids[i]);
        if (error)
            log_error("cannot look for marks in process %d; that takes its user, or CAP_SYS_PTRACE",
                      options->pids[i]);
    }
    return error;
}

static int send_event(const struct host *host, struct event event)
{
    return sink_send(&host->stream->feed.sink, &event);
}

static int begin_interruptions(struct host *host)
{
    const struct series series = {.name = names_intern(host->stream->feed.names, "interruption"),
                                  .threshold_ns = host->options->threshold_ns,
                                  .flags = SERIES_INTERRUPTIONS,
                                  .shape = SHAPE_MARKED};

    host->interruptions.threshold_ns = series.threshold_ns;
    host->interruptions.join_ns = MIN(host->shedding.usual_floor_ns, LONGEST_JOIN_NS);
    host->interruptions.durations = (struct histogram){0};
    host->snapshot_count = 0;
    return send_event(host, (struct event){EVENT_SERIES, .series = series});
}

static int begin_session(struct host *host)
{
    const struct watch_options *options = host->options;
    const struct feed *feed = &host->stream->feed;
    const struct host_facts_options facts = {.cpus = options->cpus,
                                             .pid = options->pid_count ? options->pids[0] : -1};
    bool has_marks = options->target == WATCH_MARKS;
    int error = watch_stream_begin_session(host->stream);

    if (error)
        return error;
    tracer_forget_names(host->tracer);
    const char *target = watch_targets_describe(options, feed->names);
    error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_HEADLINE, "watching %s", target);
    error = error
                ?: feed_fact(feed, PARTICIPANT_LOCAL, FACT_TRANSPORT,
                             has_marks ? "marks" : "interruptions");
    error = error ?: host_facts_send(&facts, feed, PARTICIPANT_LOCAL);
    error = error ?: tracer_describe(host->tracer, feed, PARTICIPANT_LOCAL);
    error = error ?: has_marks ? begin_marks(host) : begin_interruptions(host);
    if (!error && !host->began_ns)
        log_info("watching %s%s%s", target, options->threshold_ns ? " for delays above " : "",
                 options->threshold_ns ? format_duration(options->threshold_ns).text : "");
    /* An earlier session has had the spans up to here. */
    host->began_ns = host->shedding.round_ns ?: 1;
    return error
               ?: send_event(host,
                             (struct event){EVENT_SYNC, .sync = {host->began_ns, INT64_MIN, 0}});
}

static int drain(struct host *host, const struct feed *feed)
{
    long spans = tracer_drain(host->tracer, feed);

    return spans < 0 ? (int)spans : shedding_adjust(&host->shedding, (uint64_t)spans, feed);
}

static int collect_marks(struct host *host, bool is_last)
{
    int error = is_last ? marks_finish(host->marks) ?: series_table_finish(host->table)
                        : marks_read(host->marks) ?: series_table_flush(host->table);

    return error ?: drain(host, &host->stream->feed) ?: series_table_sync(host->table);
}

static int note_span(void *context, const struct event *event)
{
    struct host *host = context;
    int error =
        event->type == EVENT_SPAN ? interruptions_add(&host->interruptions, &event->span) : 0;

    return error ?: sink_send(&host->stream->feed.sink, event);
}

static int collect_interruptions(struct host *host, bool is_last)
{
    struct interruptions *interruptions = &host->interruptions;
    const struct feed *feed = &host->stream->feed;
    uint64_t now_ns = clock_now_ns();
    const struct latency_snapshot snapshot = {&interruptions->durations, now_ns, 0};
    int error = drain(host, &(struct feed){{note_span, host}, feed->names});

    error =
        error
            ?: interruptions_close(interruptions, is_last ? UINT64_MAX : now_ns - CLOSING_DELAY_NS,
                                   &feed->sink);
    if (!error && interruptions->durations.count != host->snapshot_count)
        error = send_event(host, (struct event){EVENT_LATENCY, .latency = snapshot});
    host->snapshot_count = interruptions->durations.count;
    const struct sync sync = {SATURATING_SUB(now_ns, HISTORY_NS), interruptions->next_index, 0};
    return error ?: send_event(host, (struct event){EVENT_SYNC, .sync = sync});
}

static void plan_pause(struct host *host)
{
    unsigned fill = tracer_fill_percent(host->tracer);

    if (host->marks)
        fill = MAX(fill, marks_fill_percent(host->marks));
    uint64_t pause_ns =
        MIN(host->pause_ns * TARGET_FILL_PERCENT / MAX(fill, 1), 2 * host->pause_ns);
    host->pause_ns = CLAMP(pause_ns, SHORTEST_PAUSE_NS, CALM_PAUSE_NS);
}

static int run_round(struct host *host, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    int error = host->marks ? collect_marks(host, is_last) : collect_interruptions(host, is_last);

    error = error ?: watch_counts_poll(&host->counts);
    if (!error && now_ns - host->checked_ns >= CHECK_PERIOD_NS) {
        host->checked_ns = now_ns;
        error = watch_targets_check(host->targets);
        metrics_set(host->stream->metrics, METRIC_TARGET_UP, NO_LABELS, host->targets->is_up);
    }
    watch_stream_poll(host->stream);
    plan_pause(host);
    return error;
}

static int run_session(struct host *host)
{
    int error = begin_session(host);

    /* Loading, or the last session, has left megabytes free. */
    malloc_trim(0);
    for (bool is_last = false; !error && !is_last;) {
        uint64_t now_ns = clock_now_ns();

        clock_sleep_ns(MIN(host->pause_ns, SATURATING_SUB(host->stream->end_ns, now_ns)));
        is_last = watch_stream_session_is_over(host->stream);
        error = run_round(host, is_last);
    }
    marks_close(host->marks);
    series_table_free(host->table);
    host->marks = NULL;
    host->table = NULL;
    watch_stream_end_session(host->stream);
    return error ? log_failure(error, "cannot go on watching: %s", strerror(-error)) : 0;
}

int watch_host(struct watch_stream *stream, struct watch_targets *targets)
{
    struct host host = {.options = stream->options,
                        .stream = stream,
                        .targets = targets,
                        .pause_ns = SHORTEST_PAUSE_NS};
    int error =
        open_tracer(&host) ?: watch_counts_open(&host.counts, host.options, stream->metrics);

    targets->tracer = host.tracer;
    targets->counter = host.counts.counter;
    error = error ?: watch_targets_aim(targets);
    for (bool is_over = false; !error && !is_over; is_over = watch_stream_is_over(stream))
        error = run_session(&host);
    interruptions_free(&host.interruptions);
    watch_counts_close(&host.counts);
    tracer_close(host.tracer);
    return error;
}
