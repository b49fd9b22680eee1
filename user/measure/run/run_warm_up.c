#include "measure/run/run_warm_up.h"

#include <errno.h>
#include <inttypes.h>

#include "base/format.h"
#include "measure/run/run_loops.h"

#define USUAL_NS (10 * NS_PER_MS)
/* The kernel patches a tracepoint again after a grace period, with IPIs: seen 54 to 70 ms later. */
#define AFTER_ATTACH_NS (80 * NS_PER_MS)
#define FEWEST_ITERATIONS 100
#define LONGEST_NS NS_PER_SECOND
#define SAMPLING_ROUNDS 5

/* Adds the durations to `total`. */
static int run_unrecorded(struct run_ends *ends, uint64_t iterations, uint64_t duration_ns,
                          struct histogram *total)
{
    const struct run_settings *settings = &ends->options->settings;
    const struct run_request request = {
        .plan.limits = LOOP_RECORD_NOTHING,
        .plan.lead_in = 1, /* waits for the responder to start, and takes the first faults */
        .plan.iterations = iterations,
        .plan.duration_ns = duration_ns,
        .plan.interval_ns = MIN(settings->interval_ns, LOOP_SLEEPING_INTERVAL_NS),
        .plan.timeout_ns = settings->timeout_ns,
        .warm_up = true,
    };
    int error = run_loops_start(ends, &request, &request.plan.limits);

    while (!error && run_loops_work(ends, UINT64_MAX))
        ;
    if (run_loops_stop(ends))
        return ends->failure->error;
    histogram_merge(total, &ends->end[ROLE_INITIATOR].worker->memory->histogram);
    return run_ends_should_stop(ends) ? -EINTR : 0;
}

static int run_enough(struct run_ends *ends, uint64_t duration_ns, struct histogram *total)
{
    int error = run_unrecorded(ends, 0, duration_ns, total);

    if (!error && total->count < FEWEST_ITERATIONS)
        error = run_unrecorded(ends, FEWEST_ITERATIONS - total->count, LONGEST_NS, total);
    return error;
}

static int state_sampling_cost(const struct feed *feed, uint64_t without_ns, uint64_t with_ns)
{
    int error =
        feed_fact(feed, PARTICIPANT_LOCAL, "sample.median_without_ns", "%" PRIu64, without_ns);

    if (!error)
        error = feed_fact(feed, PARTICIPANT_LOCAL, "sample.median_with_ns", "%" PRIu64, with_ns);
    if (error)
        return error;
    return feed_note(feed, PARTICIPANT_LOCAL,
                     "sampling moved the warm-up's median by %c%s, from %s to %s",
                     with_ns < without_ns ? '-' : '+',
                     format_duration(MAX(with_ns, without_ns) - MIN(with_ns, without_ns)).text,
                     format_duration(without_ns).text, format_duration(with_ns).text);
}

/* In turns, so that a drifting host moves both medians alike. Leaves sampling on. */
static int weigh_sampling(struct run_ends *ends, struct histogram *with)
{
    struct histogram without = {0};
    int error = 0;

    *with = without;
    for (int turn = 0; turn < 2 * SAMPLING_ROUNDS && !error; turn++) {
        bool on = turn % 2;

        error = failure_check(
            ends->failure, loop_sampling_enable(measurement_sampling(ends->loops.measurement), on),
            "switch sampling");
        if (!error)
            error = run_enough(ends, USUAL_NS, on ? with : &without);
    }
    return error ? error
                 : failure_check(ends->failure,
                                 state_sampling_cost(ends->feed, histogram_percentile(&without, 50),
                                                     histogram_percentile(with, 50)),
                                 "process the events");
}

int run_warm_up(struct run_ends *ends, bool first, struct warm_up *warm_up)
{
    uint64_t now_ns = clock_now_ns();
    bool peer_attached = first && ends->end[ROLE_RESPONDER].link && ends->options->trace;
    uint64_t attached_ns =
        peer_attached ? now_ns : measurement_attached_ns(ends->loops.measurement);
    struct histogram durations = {0};
    int error = run_enough(
        ends, MAX(USUAL_NS, SATURATING_SUB(attached_ns + AFTER_ATTACH_NS, now_ns)), &durations);

    if (!error && first && measurement_sampling(ends->loops.measurement))
        error = weigh_sampling(ends, &durations);
    uint64_t poll_ns =
        MAX(ends->end[ROLE_INITIATOR].reply.value, ends->end[ROLE_RESPONDER].reply.value);

    *warm_up = warm_up_of(&durations, poll_ns, &ends->options->settings);
    return error;
}
