#include "sources/probes/probe_overhead.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/format.h"

#define NOTED_PERCENT 3
/* CPU time advances in ticks, and a few calls are no share of a program's time. */
#define SHORTEST_TIME_NS (100 * NS_PER_MS)

void probe_overhead_init(struct probe_overhead *overhead)
{
    *overhead = (struct probe_overhead){.threads = MAP_OF(uint32_t, struct thread_hits)};
}

void probe_overhead_free(struct probe_overhead *overhead)
{
    map_free(&overhead->threads);
}

int probe_overhead_hit(struct probe_overhead *overhead, const struct call_record *record,
                       bool is_emulated)
{
    struct thread_hits *thread = map_insert(&overhead->threads, &record->tid);

    if (!thread)
        return -ENOMEM;
    thread->first_ns = thread->first_ns ?: record->cpu_time_ns;
    thread->last_ns = record->cpu_time_ns;
    thread->cost_ns += is_emulated ? overhead->costs.emulated_ns : overhead->costs.stepped_ns;
    return 0;
}

void probe_overhead_exit(struct probe_overhead *overhead, uint32_t tid)
{
    const struct thread_hits *thread = map_find(&overhead->threads, &tid);

    if (thread && thread->cost_ns > overhead->busiest.cost_ns)
        overhead->busiest = *thread;
    map_remove(&overhead->threads, &tid);
}

/* A call has two hits. The end of the first and the start of the second lie inside it. */
int probe_overhead_send_costs(const struct probe_overhead *overhead, const struct feed *feed)
{
    uint64_t low_ns = MIN(overhead->costs.emulated_ns, overhead->costs.stepped_ns);
    uint64_t high_ns = MAX(overhead->costs.emulated_ns, overhead->costs.stepped_ns);
    int error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROBE_COST_LOW, "%" PRIu64, 2 * low_ns);

    if (!error)
        error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROBE_COST_HIGH, "%" PRIu64, 2 * high_ns);
    if (error)
        return error;
    return feed_note(feed, PARTICIPANT_LOCAL,
                     "the probes add %s to %s to a call, by the instructions that they are on; "
                     "about half of that is in the times above",
                     format_duration(2 * low_ns).text, format_duration(2 * high_ns).text);
}

int probe_overhead_send_share(const struct probe_overhead *overhead, const struct feed *feed)
{
    struct thread_hits busiest = overhead->busiest;
    size_t cursor = 0;

    for (const struct thread_hits *thread; (thread = map_next(&overhead->threads, &cursor, NULL));)
        if (thread->cost_ns > busiest.cost_ns)
            busiest = *thread;
    uint64_t time_ns = busiest.last_ns - busiest.first_ns;
    unsigned percent = (unsigned)MIN(busiest.cost_ns * 100 / MAX(time_ns, SHORTEST_TIME_NS), 99);
    int error = feed_fact(feed, PARTICIPANT_LOCAL, FACT_PROBE_SHARE, "%u", percent);
    if (error || percent < NOTED_PERCENT)
        return error;
    return feed_note(
        feed, PARTICIPANT_LOCAL,
        "the probes took about %u%% of the busiest thread's CPU time; to slow the program "
        "less, time something that runs less often",
        percent);
}
