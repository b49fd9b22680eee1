#include "measure/run/run_series.h"

#include <errno.h>
#include <stdio.h>

#include "base/format.h"
#include "loop/engine_table.h"
#include "measure/run/run_batches.h"
#include "measure/run/run_loops.h"
#include "measure/run/run_warm_up.h"

#define SNAPSHOT_PERIOD_NS (950 * NS_PER_MS) /* falls on a drain, which saves a wake-up */
#define MISLEADING_FACTOR 8
#define SIBLING_CHECK_NS (5 * NS_PER_MS)

/* Where a foreign peer leaves no room for a warm-up, the first iterations are all recorded. */
#define LATE_ITERATIONS 100
#define LATE_GAP_FLOOR_NS (2 * NS_PER_US)
#define LATE_CHECK_NS NS_PER_MS

struct series_run {
    struct run_ends *ends;
    const struct run_settings *settings;
    struct worker *worker;
    struct series series;
    struct warm_up warm_up;
    uint64_t exact_count;
    uint64_t began_ns;
    uint64_t snapshot_ns;
    struct run_batches batches;
    struct histogram durations;
};

static int send_event(const struct series_run *run, const struct event *event)
{
    const struct run_ends *ends = run->ends;

    return failure_check(ends->failure, sink_send(&ends->feed->sink, event), "process the events");
}

static int announce(struct series_run *run)
{
    struct peer_link *link = run->ends->end[ROLE_RESPONDER].link;
    struct series *series = &run->series;

    series->threshold_ns = run->warm_up.threshold_ns;
    series->median_ns = run->warm_up.median_ns;
    series->gap_floor_ns = run->warm_up.gap_floor_ns;
    if (link)
        link->events.series_count = series->id + 1;
    return send_event(run, &(struct event){.type = EVENT_SERIES, .series = *series})
               ?: failure_check(
                      run->ends->failure,
                      run_siblings_announce(&run->ends->siblings, *series, run->ends->feed),
                      "process the events");
}

/* With one message in flight at a time, a tighter schedule would fall ever further behind. */
static void settle_pace(struct series_run *run)
{
    uint64_t interval_ns = run->settings->interval_ns;

    if (!interval_ns || run->ends->options->counts_from_post || run->series.flags & SERIES_WAKE_UPS)
        return;
    if (interval_ns >= 2 * run->warm_up.median_ns)
        run->series.flags |= SERIES_PACED;
    else
        feed_note(run->ends->feed, PARTICIPANT_LOCAL,
                  "an interval of %s is too short for round trips of %s, so each counts from its "
                  "post and not from its due time; give at least twice that",
                  format_duration(interval_ns).text, format_duration(run->warm_up.median_ns).text);
}

/* From the measured iterations, while the loops run. */
static void recalibrate(struct series_run *run)
{
    uint64_t gap_floor_ns = run->warm_up.gap_floor_ns;

    run->warm_up = warm_up_of(&run->durations, 0, run->settings);
    run->warm_up.gap_floor_ns = gap_floor_ns;
    announce(run);
    for (int role = 0; role < ROLE_COUNT; role++) {
        struct message limits = {MESSAGE_LIMITS, .limits = warm_up_limits(&run->warm_up, role)};

        run_ends_send(run->ends, role, &limits);
        if (role == ROLE_INITIATOR)
            run_siblings_send(&run->ends->siblings, &limits);
    }
}

static void calibrate_late(struct series_run *run)
{
    struct run_ends *ends = run->ends;
    const volatile uint64_t *count = &run->worker->memory->histogram.count;

    while (run_loops_work(ends, clock_now_ns() + LATE_CHECK_NS) && *count < LATE_ITERATIONS)
        ;
    worker_copy_histogram(run->worker, &run->durations);
    run->warm_up.gap_floor_ns =
        MAX(LATE_GAP_FLOOR_NS, warm_up_gap_floor_ns(warm_up_poll_ns(run->worker->memory)));
    recalibrate(run);
    loop_ends_judge_late(&ends->loops, &run->series);
    ends->holds_drains = false;
}

static void send_snapshot(struct series_run *run)
{
    struct event event = {.type = EVENT_LATENCY};

    worker_copy_histogram(run->worker, &run->durations);
    event.latency = (struct latency_snapshot){&run->durations, clock_now_ns(), run->series.id};
    send_event(run, &event);
    failure_check(
        run->ends->failure,
        run_siblings_send_snapshots(&run->ends->siblings, run->series.id, run->ends->feed),
        "process the events");
}

/* After a misleading warm-up the threshold would take in most iterations, or hide the outliers. */
static void follow_median(struct series_run *run)
{
    uint64_t median_ns = histogram_percentile(&run->durations, 50);
    struct series before = run->series;
    bool misled =
        median_ns > before.threshold_ns || median_ns * MISLEADING_FACTOR < before.median_ns;

    if (!misled || run->settings->threshold_ns || !run->durations.count)
        return;
    recalibrate(run);
    feed_note(run->ends->feed, PARTICIPANT_LOCAL,
              "the median moved from %s to %s after the warm-up, and the threshold from %s to %s; "
              "--threshold holds it in place",
              format_duration(before.median_ns).text, format_duration(median_ns).text,
              format_duration(before.threshold_ns).text,
              format_duration(run->series.threshold_ns).text);
}

static void show_progress(const struct series_run *run, bool over)
{
    const struct run_hooks *hooks = &run->ends->options->hooks;
    const struct run_progress progress = {&run->series, &run->durations,
                                          clock_now_ns() - run->began_ns};

    if (hooks->progress)
        hooks->progress(hooks->context, over ? NULL : &progress);
}

static void keep_up(struct series_run *run)
{
    if (clock_now_ns() - run->snapshot_ns < SNAPSHOT_PERIOD_NS)
        return;
    run->snapshot_ns = clock_now_ns();
    send_snapshot(run);
    follow_median(run);
    run_siblings_have_ended(&run->ends->siblings, 0, run->ends->failure);
    show_progress(run, false);
}

static void follow(struct series_run *run)
{
    struct run_ends *ends = run->ends;

    while (ends->end[ROLE_INITIATOR].replies_owed && run_loops_work(ends, UINT64_MAX))
        keep_up(run);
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

static int start_loops(struct series_run *run)
{
    const struct run_settings *settings = run->settings;
    struct loop_limits peer_limits = warm_up_limits(&run->warm_up, ROLE_RESPONDER);
    struct run_request request = {
        .plan.limits = warm_up_limits(&run->warm_up, ROLE_INITIATOR),
        .plan.lead_in = run->warm_up.lead_in,
        .plan.iterations = settings->iterations,
        .plan.duration_ns = settings->duration_ns,
        .plan.interval_ns = settings->interval_ns,
        .plan.timeout_ns = settings->timeout_ns,
        .plan.keeps_schedule = run->series.flags & SERIES_PACED,
        .series = run->series.id,
    };

    if (!run->ends->siblings.are_running)
        run_siblings_send(&run->ends->siblings, &(struct message){MESSAGE_RUN, .run = request});
    if (run->exact_count) {
        request.plan.limits = (struct loop_limits){UINT64_MAX, LATE_GAP_FLOOR_NS, 0};
        request.plan.iterations = run->exact_count;
        request.plan.duration_ns = 0;
        run->ends->holds_drains = true;
    }
    run_batches_plan(&run->batches, run->warm_up.median_ns, &request.plan);
    return run_loops_start(run->ends, &request, &peer_limits);
}

static int start(struct series_run *run)
{
    struct run_ends *ends = run->ends;
    int error = failure_check(ends->failure, loop_ends_begin_series(&ends->loops, run->series.id),
                              "process the events");

    if (run->series.id == 0)
        say_where(ends);
    run->snapshot_ns = run->began_ns = clock_now_ns();
    run_batches_init(&run->batches, ends, run->series.id);
    return error ?: start_loops(run);
}

/* One that was held up has more of its iterations left than the initiator had. */
static void finish_siblings(struct run_ends *ends)
{
    struct run_siblings *siblings = &ends->siblings;
    uint64_t timeout_ns = ends->options->settings.timeout_ns;
    uint64_t deadline_ns = clock_now_ns() + timeout_ns;

    while (!run_siblings_have_ended(siblings, 0, ends->failure) && !ends->failure->error &&
           !run_ends_should_stop(ends) && clock_now_ns() < deadline_ns)
        run_ends_work(ends, clock_now_ns() + SIBLING_CHECK_NS);
    run_siblings_send(siblings, &(struct message){.type = MESSAGE_STOP});
    if (!run_siblings_have_ended(siblings, timeout_ns, ends->failure))
        worker_fail_silent(siblings->workers.items[siblings->ended], timeout_ns, ends->failure);
}

static void measure(struct series_run *run)
{
    struct run_ends *ends = run->ends;
    const struct run_observer *observer = &ends->options->observer;
    const struct series_outcome outcome = {
        .engine = run->worker->info,
        .series = run->series.id,
        .message_bytes = run->series.message_bytes,
        .histogram = &run->durations,
        .samples = run->worker->samples,
    };
    int error = start(run);

    if (run->exact_count)
        calibrate_late(run);
    if (!error)
        follow(run);
    run_loops_stop(ends);
    while (run_batches_go_on(&run->batches)) {
        keep_up(run);
        if (!start_loops(run))
            follow(run);
        run_loops_stop(ends);
    }
    finish_siblings(ends);
    show_progress(run, true);
    if (!error)
        send_snapshot(run);
    failure_check(ends->failure, loop_ends_end_series(&ends->loops), "process the events");
    if (observer->series_done)
        failure_check(ends->failure, observer->series_done(observer->context, &outcome),
                      "write the results");
}

static int begin(struct series_run *run, uint64_t message_bytes)
{
    const struct message request = {MESSAGE_BEGIN, .message_bytes = message_bytes};
    int error = run_ends_ask(run->ends, ROLE_RESPONDER, &request);

    if (!error)
        error = run_ends_ask(run->ends, ROLE_INITIATOR, &request);
    run->exact_count = run->ends->end[ROLE_INITIATOR].reply.value;
    return error;
}

static void end(const struct series_run *run)
{
    struct run_ends *ends = run->ends;
    bool cut_short = run_ends_should_stop(ends) || run->durations.count < run->exact_count;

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

int run_series(struct run_ends *ends, uint32_t id, const char *name, uint64_t message_bytes,
               uint64_t *iterations)
{
    const struct run_settings *settings = &ends->options->settings;
    struct worker *worker = ends->end[ROLE_INITIATOR].worker;
    struct series_run run = {
        .ends = ends,
        .settings = settings,
        .worker = worker,
        .series.message_bytes = settings->engine->flags & ENGINE_HAS_SIZES
                                    ? message_bytes
                                    : settings->engine->message_bytes,
        .series.name = name ? names_intern(ends->feed->names, name) : NULL,
        .series.id = id,
        .series.flags = ends->series_flags,
        .series.shape = worker->info->shape,
    };
    int error = begin(&run, message_bytes);

    if (error)
        return error;
    bool is_timed = !ends->end[ROLE_INITIATOR].reply.nothing_to_time;

    if (is_timed && !run.exact_count) {
        error = run_warm_up(ends, id == 0, &run.warm_up);
        if (!error)
            settle_pace(&run);
        error = error ?: announce(&run);
    } else if (is_timed) {
        error =
            failure_check(ends->failure,
                          loop_sampling_enable(measurement_sampling(ends->loops.measurement), true),
                          "switch sampling");
    }
    if (is_timed && !error)
        measure(&run);
    *iterations += run.durations.count;
    end(&run);
    return ends->failure->error ? ends->failure->error : error;
}
