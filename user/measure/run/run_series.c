#include "measure/run/run_series.h"

#include <errno.h>
#include <stdio.h>

#include "base/format.h"
#include "loop/engine_table.h"
#include "measure/run/run_loops.h"
#include "measure/run/run_warm_up.h"

#define SNAPSHOT_PERIOD_NS (950 * NS_PER_MS) /* falls on a drain, which saves a wake-up */
#define MISLEADING_FACTOR 8

/* Where a foreign peer leaves no room for a warm-up, the first iterations are all recorded. */
#define LATE_ITERATIONS 100
#define LATE_GAP_FLOOR_NS (2 * NS_PER_US)
#define LATE_CHECK_NS NS_PER_MS

struct measurement {
    struct run_ends *ends;
    const struct run_settings *settings;
    struct worker *worker;
    struct series series;
    struct warm_up warm_up;
    uint64_t exact_count;
    uint64_t began_ns;
    struct histogram durations;
};

static int send_event(const struct measurement *measurement, const struct event *event)
{
    const struct run_ends *ends = measurement->ends;

    return run_check(ends->failure, sink_send(&ends->feed->sink, event), "process the events");
}

static int announce(struct measurement *measurement)
{
    struct peer_link *link = measurement->ends->end[ROLE_RESPONDER].link;
    struct series *series = &measurement->series;

    series->threshold_ns = measurement->warm_up.threshold_ns;
    series->median_ns = measurement->warm_up.median_ns;
    series->gap_floor_ns = measurement->warm_up.gap_floor_ns;
    if (link)
        link->events.series_count = series->id + 1;
    return send_event(measurement, &(struct event){.type = EVENT_SERIES, .series = *series});
}

/* From the measured iterations, while the loops run. */
static void recalibrate(struct measurement *measurement)
{
    uint64_t gap_floor_ns = measurement->warm_up.gap_floor_ns;

    measurement->warm_up = warm_up_of(&measurement->durations, 0, measurement->settings);
    measurement->warm_up.gap_floor_ns = gap_floor_ns;
    announce(measurement);
    for (int role = 0; role < ROLE_COUNT; role++) {
        struct message limits = {MESSAGE_LIMITS,
                                 .limits = warm_up_limits(&measurement->warm_up, role)};

        run_ends_send(measurement->ends, role, &limits);
    }
}

static void calibrate_late(struct measurement *measurement)
{
    struct run_ends *ends = measurement->ends;
    const volatile uint64_t *count = &measurement->worker->memory->histogram.count;

    while (run_loops_work(ends, clock_now_ns() + LATE_CHECK_NS) && *count < LATE_ITERATIONS)
        ;
    worker_copy_histogram(measurement->worker, &measurement->durations);
    measurement->warm_up.gap_floor_ns =
        MAX(LATE_GAP_FLOOR_NS, warm_up_gap_floor_ns(warm_up_poll_ns(measurement->worker->memory)));
    recalibrate(measurement);
    collector_judge_late(ends->collector, &measurement->series);
    ends->holds_drains = false;
}

static void send_snapshot(struct measurement *measurement)
{
    struct event event = {.type = EVENT_LATENCY};

    worker_copy_histogram(measurement->worker, &measurement->durations);
    event.latency =
        (struct latency_snapshot){&measurement->durations, clock_now_ns(), measurement->series.id};
    send_event(measurement, &event);
}

/* After a misleading warm-up the threshold would take in most iterations, or hide the outliers. */
static void follow_median(struct measurement *measurement)
{
    uint64_t median_ns = histogram_percentile(&measurement->durations, 50);
    struct series before = measurement->series;
    bool misled =
        median_ns > before.threshold_ns || median_ns * MISLEADING_FACTOR < before.median_ns;

    if (!misled || measurement->settings->threshold_ns || !measurement->durations.count)
        return;
    recalibrate(measurement);
    feed_note(measurement->ends->feed, PARTICIPANT_LOCAL,
              "the median moved from %s to %s after the warm-up, and the threshold from %s to %s; "
              "--threshold holds it in place",
              format_duration(before.median_ns).text, format_duration(median_ns).text,
              format_duration(before.threshold_ns).text,
              format_duration(measurement->series.threshold_ns).text);
}

static void show_progress(const struct measurement *measurement, bool over)
{
    const struct run_hooks *hooks = &measurement->ends->options->hooks;
    const struct run_progress progress = {&measurement->series, &measurement->durations,
                                          clock_now_ns() - measurement->began_ns};

    if (hooks->progress)
        hooks->progress(hooks->context, over ? NULL : &progress);
}

static void follow(struct measurement *measurement)
{
    struct run_ends *ends = measurement->ends;
    uint64_t snapshot_ns = measurement->began_ns;

    while (ends->end[ROLE_INITIATOR].replies_owed && run_loops_work(ends, UINT64_MAX)) {
        if (clock_now_ns() - snapshot_ns < SNAPSHOT_PERIOD_NS)
            continue;
        snapshot_ns = clock_now_ns();
        send_snapshot(measurement);
        follow_median(measurement);
        show_progress(measurement, false);
    }
}

static void say_where(const struct run_ends *ends)
{
    const struct run_hooks *hooks = &ends->options->hooks;
    const struct worker *local = ends->end[ROLE_INITIATOR].worker;
    const struct worker *peer = ends->end[ROLE_RESPONDER].worker;
    char text[96];
    int length = snprintf(text, sizeof(text), "loop pid %d on cpu %d", local->pid, local->cpu);

    if (peer)
        snprintf(text + length, sizeof(text) - (size_t)length, ", peer pid %d on cpu %d", peer->pid,
                 peer->cpu);
    if (hooks->starting)
        hooks->starting(hooks->context, text);
}

static int start(struct measurement *measurement)
{
    const struct run_settings *settings = measurement->settings;
    struct run_ends *ends = measurement->ends;
    struct loop_limits peer_limits = warm_up_limits(&measurement->warm_up, ROLE_RESPONDER);
    struct run_request request = {
        .plan.limits = warm_up_limits(&measurement->warm_up, ROLE_INITIATOR),
        .plan.lead_in = measurement->warm_up.lead_in,
        .plan.iterations = settings->iterations,
        .plan.duration_ns = settings->duration_ns,
        .plan.interval_ns = settings->interval_ns,
        .plan.timeout_ns = settings->timeout_ns,
        .series = measurement->series.id,
    };
    int error =
        run_check(ends->failure, collector_begin_series(ends->collector, measurement->series.id),
                  "process the events");

    if (measurement->exact_count) {
        request.plan.limits = (struct loop_limits){UINT64_MAX, LATE_GAP_FLOOR_NS, 0};
        request.plan.iterations = measurement->exact_count;
        request.plan.duration_ns = 0;
        ends->holds_drains = true;
    }
    if (measurement->series.id == 0)
        say_where(ends);
    measurement->began_ns = clock_now_ns();
    return error ? error : run_loops_start(ends, &request, &peer_limits);
}

static void measure(struct measurement *measurement)
{
    struct run_ends *ends = measurement->ends;
    const struct run_observer *observer = &ends->options->observer;
    const struct series_outcome outcome = {
        .engine = measurement->worker->info,
        .series = measurement->series.id,
        .message_bytes = measurement->series.message_bytes,
        .histogram = &measurement->durations,
        .samples = measurement->worker->samples,
    };
    int error = start(measurement);

    if (measurement->exact_count)
        calibrate_late(measurement);
    if (!error)
        follow(measurement);
    run_loops_stop(ends);
    show_progress(measurement, true);
    if (!error)
        send_snapshot(measurement);
    run_check(ends->failure, collector_end_series(ends->collector), "process the events");
    if (observer->series_done)
        run_check(ends->failure, observer->series_done(observer->context, &outcome),
                  "write the results");
}

static int begin(struct measurement *measurement, uint64_t message_bytes)
{
    const struct message request = {MESSAGE_BEGIN, .message_bytes = message_bytes};
    int error = run_ends_ask(measurement->ends, ROLE_RESPONDER, &request);

    if (!error)
        error = run_ends_ask(measurement->ends, ROLE_INITIATOR, &request);
    measurement->exact_count = measurement->ends->end[ROLE_INITIATOR].reply.value;
    return error;
}

static void end(const struct measurement *measurement)
{
    struct run_ends *ends = measurement->ends;
    bool cut_short =
        run_ends_should_stop(ends) || measurement->durations.count < measurement->exact_count;

    for (int role = 0; role < ROLE_COUNT; role++) {
        run_ends_send(
            ends, role,
            &(struct message){MESSAGE_END, .complete = !cut_short && !ends->failure->error});
        run_ends_settle(ends, role);
        const struct reply *reply = &ends->end[role].reply;

        if (!ends->end[role].replies_owed && !reply->error && reply->text[0])
            feed_note(ends->feed, role == ROLE_INITIATOR ? PARTICIPANT_LOCAL : PARTICIPANT_PEER,
                      "%s", reply->text);
    }
}

int run_series(struct run_ends *ends, uint32_t id, uint64_t message_bytes, uint64_t *iterations)
{
    const struct run_settings *settings = &ends->options->settings;
    struct worker *worker = ends->end[ROLE_INITIATOR].worker;
    struct measurement measurement = {
        .ends = ends,
        .settings = settings,
        .worker = worker,
        .series.message_bytes = settings->engine->flags & ENGINE_HAS_SIZES
                                    ? message_bytes
                                    : settings->engine->message_bytes,
        .series.id = id,
        .series.flags = ends->series_flags,
        .series.shape = worker->info->shape,
    };
    int error = begin(&measurement, message_bytes);

    if (error)
        return error;
    bool is_timed = !ends->end[ROLE_INITIATOR].reply.nothing_to_time;

    if (is_timed && !measurement.exact_count) {
        error = run_warm_up(ends, id == 0, &measurement.warm_up);
        if (!error)
            error = announce(&measurement);
    } else if (is_timed) {
        error = run_check(ends->failure,
                          loop_sampling_enable(collector_sampling(ends->collector), true),
                          "switch sampling");
    }
    if (is_timed && !error)
        measure(&measurement);
    *iterations += measurement.durations.count;
    end(&measurement);
    return ends->failure->error ? ends->failure->error : error;
}
