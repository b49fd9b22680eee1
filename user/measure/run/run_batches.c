#include "measure/run/run_batches.h"

/* Enough untimed round trips to bring the loop back into the caches. */
#define LEAD_IN_NS (100 * NS_PER_US)
#define LONGEST_LEAD_IN 256

static const struct loop_memory *memory_of(const struct run_batches *batches)
{
    return batches->ends->end[ROLE_INITIATOR].worker->memory;
}

void run_batches_init(struct run_batches *batches, struct run_ends *ends, uint32_t series)
{
    /* perftest times the same messages, and would take a pause for latency. */
    bool is_on =
        (ends->loops.shares_cpu || ends->peer_shares_cpu) && !ends->options->settings.perftest;

    *batches = (struct run_batches){.ends = ends, .series = series, .is_on = is_on};
}

void run_batches_plan(struct run_batches *batches, uint64_t median_ns, struct loop_plan *plan)
{
    struct run_ends *ends = batches->ends;
    uint64_t pulse_ns = run_ends_pulse_ns(&ends->options->settings);
    uint64_t batch_ns =
        ends->loops.shares_cpu ? measurement_pacing(ends->loops.measurement)->period_ns : pulse_ns;
    uint64_t now_ns = clock_now_ns();

    if (!batches->is_on)
        return;
    if (batches->stopped_ns) {
        plan->first_index = memory_of(batches)->histogram.count;
        plan->lead_in = CLAMP(LEAD_IN_NS / MAX(median_ns, 1), 1, LONGEST_LEAD_IN);
        plan->duration_ns = MAX(SATURATING_SUB(batches->end_ns, now_ns), 1);
    }
    plan->duration_ns = MIN(plan->duration_ns ?: UINT64_MAX, batch_ns);
    plan->is_batch = ends->loops.in_batch = true;
    ends->quiet_until_ns = now_ns + batch_ns + pulse_ns;
}

bool run_batches_go_on(struct run_batches *batches)
{
    struct run_ends *ends = batches->ends;
    const struct run_settings *settings = &ends->options->settings;
    const struct loop_memory *memory = memory_of(batches);
    const struct event pause = {EVENT_PAUSE,
                                .pause = {batches->stopped_ns, memory->began_ns, batches->series}};
    int error = 0;

    ends->loops.in_batch = false;
    ends->quiet_until_ns = 0;
    if (!batches->is_on || ends->failure->error)
        return false;
    if (!batches->stopped_ns)
        batches->end_ns =
            settings->duration_ns ? memory->began_ns + settings->duration_ns : UINT64_MAX;
    else if (memory->began_ns > batches->stopped_ns)
        error = sink_send(&ends->feed->sink, &pause);
    batches->stopped_ns = memory->ended_ns;
    if (!error && (run_ends_should_stop(ends) || !memory->histogram.count ||
                   clock_now_ns() >= batches->end_ns ||
                   (settings->iterations && memory->histogram.count >= settings->iterations)))
        return false;
    return !failure_check(ends->failure, error ?: measurement_round(ends->loops.measurement),
                          "process the events");
}
