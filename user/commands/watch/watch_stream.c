#include "commands/watch/watch_stream.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/watch/workloads.h"
#include "host/stop_signal.h"
#include "measure/outputs.h"

#define SESSION_TEXT_BYTES (256U << 10)
#define SESSION_CHAIN_PARTS 16384
#define TRIM_PERIOD_NS (5 * NS_PER_SECOND)
#define NAME_OF_PROBE "probe"

static volatile sig_atomic_t recording_requested;

static void request_recording(UNUSED int signal_number)
{
    recording_requested = 1;
}

static int open_recording(struct watch_stream *stream)
{
    const struct output_file_options file = {.pattern = stream->options->record_path,
                                             .is_recording = true,
                                             .overwrite = stream->options->overwrite};

    return output_file_open(&stream->recording, &file)
               ?: recorder_start(&stream->recording, &(struct recorder_options){0},
                                 &stream->recorder);
}

int watch_stream_open(struct watch_stream *stream, const struct watch_options *options,
                      struct metrics *metrics)
{
    *stream = (struct watch_stream){.options = options, .metrics = metrics};
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = request_recording, .sa_flags = SA_RESTART},
              NULL);
    fresh_loss_init(&stream->fresh_loss);
    metrics_add(metrics, METRIC_SPANS_SHED, NO_LABELS, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    metrics_add(metrics, METRIC_EVENTS_LOST, NO_LABELS, 0);
    int error =
        incident_log_open(&stream->log, options->json_path, options->lines_per_second, metrics);

    if (!error && options->flight.folder)
        error = flight_recorder_open(&options->flight, metrics, &stream->flight);
    if (!error && options->record_path)
        error = open_recording(stream);
    if (!error && output_file_same(&stream->recording, &stream->log.json))
        error = log_failure(-EINVAL, "--record and --json name the same file; give each its own");
    if (output_path_is_stdout(options->record_path))
        stream->log.text_lines.fd = fileno(stderr);
    return error;
}

int watch_stream_close(struct watch_stream *stream, bool failed)
{
    int error = stream->recorder && !failed ? recorder_finish(stream->recorder) : 0;

    if (failed)
        recorder_abandon(stream->recorder);
    if (stream->end_ns)
        incident_log_summarise(&stream->log);
    error = output_file_close(&stream->recording) ?: error;
    error = flight_recorder_close(stream->flight) ?: error;
    error = incident_log_close(&stream->log) ?: error;
    names_free(stream->feed.names);
    return error;
}

static void count_by_workload(struct metrics *metrics, const struct workload *workload,
                              const struct outlier *fresh, const char *new_incident_kind)
{
    if (new_incident_kind)
        metrics_add(metrics, METRIC_WORKLOAD_INCIDENTS,
                    LABELS(WORKLOAD_LABELS(*workload), new_incident_kind), 1);
    vector_for_each (cause, &fresh->causes) {
        const struct culprit *root = culprit_root(&cause->culprit);

        metrics_add(metrics, METRIC_WORKLOAD_LOST_TIME,
                    LABELS(WORKLOAD_LABELS(*workload), kind_name(root->kind), root->name),
                    cause->ns);
    }
    metrics_add(metrics, METRIC_WORKLOAD_LOST_TIME,
                LABELS(WORKLOAD_LABELS(*workload), KIND_NAME_UNEXPLAINED), fresh->unexplained_ns);
}

static void take_outlier(void *context, const struct series *series, const struct outlier *outlier)
{
    struct watch_stream *stream = context;
    const char *name = series->name ?: NAME_OF_PROBE;
    const struct culprit *largest = incident_culprit(outlier);
    const char *kind = largest ? kind_name(culprit_root(largest)->kind) : KIND_NAME_UNEXPLAINED;
    const struct workload workload = workload_of_thread(outlier->tid);
    struct outlier fresh;
    bool is_update = fresh_loss_of(&stream->fresh_loss, series->id, outlier, &fresh) > 0;

    if (!is_update)
        metrics_add(stream->metrics, METRIC_INCIDENTS, LABELS(name, kind), 1);
    count_by_workload(stream->metrics, &workload, &fresh, is_update ? NULL : kind);
    vector_for_each (cause, &fresh.causes) {
        const struct culprit *root = culprit_root(&cause->culprit);

        metrics_add(stream->metrics, METRIC_LOST_TIME,
                    LABELS(name, kind_name(root->kind), root->name, side_name(root->participant)),
                    cause->ns);
    }
    metrics_add(stream->metrics, METRIC_LOST_TIME, LABELS(name, KIND_NAME_UNEXPLAINED),
                fresh.unexplained_ns);
    incident_log_count(&stream->log, &fresh, is_update);
    /* A second line says how a hang ended. That it goes on is news only when the watch ends. */
    if (is_update && outlier->state == OUTLIER_OPEN && !stream->is_over)
        return;
    incident_log_add(&stream->log, name, outlier, &workload,
                     analysis_report_so_far(stream->analysis));
    if (stream->flight)
        flight_recorder_notice(stream->flight, name, outlier);
}

static int meet_series(struct watch_stream *stream, const struct series *series)
{
    const char *name = series->name ?: NAME_OF_PROBE;

    metrics_set(stream->metrics, METRIC_THRESHOLD, LABELS(name), series->threshold_ns);
    if (series->id < stream->series.count)
        return 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        metrics_add(stream->metrics, METRIC_INCIDENTS, LABELS(name, kind_name(kind)), 0);
    metrics_add(stream->metrics, METRIC_INCIDENTS, LABELS(name, KIND_NAME_UNEXPLAINED), 0);
    metrics_observe(stream->metrics, METRIC_LATENCY, LABELS(name), &(struct durations){0},
                    &(struct durations){0});
    return vector_push(&stream->series, (struct watched_series){.name = name});
}

static void take_snapshot(struct watch_stream *stream, const struct latency_snapshot *snapshot)
{
    if (snapshot->series >= stream->series.count)
        return;
    struct watched_series *series = &stream->series.items[snapshot->series];
    struct durations now = durations_of(snapshot->histogram);

    metrics_observe(stream->metrics, METRIC_LATENCY, LABELS(series->name), &series->durations,
                    &now);
    series->durations = now;
}

/* Each session numbers its series from 0, and one recording holds them all. */
static void record(const struct watch_stream *stream, struct event event)
{
    const struct sink sink = recorder_sink(stream->recorder);

    if (event.type == EVENT_SERIES)
        event.series.id += stream->recorded_series;
    else if (event.type == EVENT_ITERATION)
        event.iteration.series += stream->recorded_series;
    else if (event.type == EVENT_LATENCY)
        event.latency.series += stream->recorded_series;
    else if (event.type == EVENT_PAUSE)
        event.pause.series += stream->recorded_series;
    else if (event.type == EVENT_SYNC)
        event.sync.series += stream->recorded_series;
    sink_send(&sink, &event);
}

static int take_event(void *context, const struct event *event)
{
    struct watch_stream *stream = context;
    const struct sink analysis = analysis_sink(stream->analysis);
    int error = stream->flight ? flight_recorder_add(stream->flight, event) : 0;

    if (stream->recorder)
        record(stream, *event);
    if (event->type == EVENT_SPAN) {
        stream->new_spans++;
    } else if (event->type == EVENT_SERIES) {
        error = error ?: meet_series(stream, &event->series);
    } else if (event->type == EVENT_LATENCY) {
        take_snapshot(stream, &event->latency);
    } else if (event->type == EVENT_LOSS) {
        incident_log_count_loss(&stream->log, event->loss.reason, event->loss.count);
    } else if (event->type == EVENT_NOTE) {
        log_warning("%s", event->note ?: "");
    } else if (event->type == EVENT_FACT && text_equal(event->fact.key, FACT_UNTRACED)) {
        log_warning("the %s end is not traced: %s", side_name(event->participant),
                    event->fact.value ?: "");
    }
    return error ?: sink_send(&analysis, event);
}

int watch_stream_begin_session(struct watch_stream *stream)
{
    const struct analysis_options options = {
        .verdicts_only = true, .on_outlier = take_outlier, .context = stream};
    uint64_t duration_ns = stream->options->has_probe ? stream->options->duration_ns : 0;

    /* On this host, the measurement keeps the time. */
    stream->end_ns = stream->end_ns ?: duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX;
    stream->feed.sink = (struct sink){take_event, stream};
    stream->feed.names = stream->feed.names ?: names_new(NAMES_DEFAULT_LIMIT);
    stream->analysis = stream->feed.names ? analysis_new(stream->feed.names, &options) : NULL;
    if (!stream->analysis || outputs_introduce(&stream->feed, "watch"))
        return log_failure(-ENOMEM, "out of memory");
    return 0;
}

void watch_stream_end_session(struct watch_stream *stream)
{
    struct report report = {0};

    if (stream->analysis)
        analysis_finish(stream->analysis, &report);
    report_free(&report);
    analysis_free(stream->analysis);
    stream->analysis = NULL;
    fresh_loss_free(&stream->fresh_loss);
    watch_stream_poll(stream);
    if (stream->flight)
        flight_recorder_end_stream(stream->flight, watch_stream_is_over(stream));
    stream->recorded_series += (uint32_t)stream->series.count;
    vector_free(&stream->series);
    /* The recorder holds on to text until it writes it. */
    if (!stream->recorder) {
        log_debug("a session ends with %zu bytes of text",
                  stream->feed.names ? names_bytes(stream->feed.names) : 0);
        names_free(stream->feed.names);
        stream->feed.names = NULL;
    }
}

/* Loading, each session and each storm leave free pages amid the heap. */
static void trim_heap(struct watch_stream *stream, uint64_t now_ns)
{
    if (now_ns < stream->trim_ns)
        return;
    stream->trim_ns = now_ns + TRIM_PERIOD_NS;
    malloc_trim(0);
}

void watch_stream_poll(struct watch_stream *stream)
{
    trim_heap(stream, clock_now_ns());
    metrics_tick(stream->metrics, clock_now_ns());
    metrics_set(stream->metrics, METRIC_LAST_ROUND, NO_LABELS, clock_read_ns(CLOCK_REALTIME));
    metrics_add(stream->metrics, METRIC_SPANS, NO_LABELS, stream->new_spans);
    stream->new_spans = 0;
    stream->is_over |= incident_log_reader_has_gone(&stream->log);
    if (recording_requested) {
        recording_requested = 0;
        if (stream->flight)
            flight_recorder_request(stream->flight);
        else
            log_warning("SIGUSR1 saves a flight recording only with --flight-dir");
    }
    if (stream->flight)
        flight_recorder_poll(stream->flight);
}

bool watch_stream_is_over(const struct watch_stream *stream)
{
    return stream->is_over || stop_signal_received() || clock_now_ns() >= stream->end_ns;
}

/* Names and chains are never freed within a session. */
static bool has_grown_large(const struct watch_stream *stream)
{
    const struct chains *chains = &analysis_report_so_far(stream->analysis)->chains;

    return names_bytes(stream->feed.names) > SESSION_TEXT_BYTES ||
           chains->hops.count + chains->roots.count > SESSION_CHAIN_PARTS;
}

bool watch_stream_session_is_over(const struct watch_stream *stream)
{
    return watch_stream_is_over(stream) || (!stream->recorder && has_grown_large(stream));
}
