#include "preload/verbs/tracks.h"

#include <errno.h>
#include <sched.h>

static void add_square(struct whylat_track *track, uint64_t ns)
{
    double before = 0;
    double after = 0;

    __atomic_load(&track->sum_of_squares, &before, __ATOMIC_RELAXED);
    do
        after = before + (double)(int64_t)ns * (double)(int64_t)ns;
    while (!__atomic_compare_exchange(&track->sum_of_squares, &before, &after, true,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static void widen(struct whylat_track *track, uint64_t ns)
{
    uint64_t seen = 0;

    while (UNLIKELY(ns < (seen = LOAD(track->min_ns))) && !SWAP_IF(track->min_ns, seen, ns))
        continue;
    while (UNLIKELY(ns > (seen = LOAD(track->max_ns))) && !SWAP_IF(track->max_ns, seen, ns))
        continue;
}

/* Until whylat has set a threshold, the rule is that of the marks. */
static bool is_slow(const struct whylat_track *track, uint64_t ns)
{
    uint64_t threshold_ns = LOAD(track->threshold_ns);
    uint64_t min_ns = LOAD(track->min_ns);

    if (threshold_ns)
        return ns > threshold_ns;
    return ns > min_ns + WHYLAT_MIN_EXCESS_NS && ns > 2 * min_ns;
}

static uint16_t own_cpu(void)
{
    int error = errno;
    int cpu = sched_getcpu();

    errno = error;
    return (uint16_t)cpu;
}

static __attribute__((noinline)) void report(struct whylat_track *track,
                                             struct verbs_record *record)
{
    uint64_t ns = record->end_ns - record->start_ns;
    /* In a deep queue nearly all pass the first rule, and would crowd out the slow ones. */
    bool is_urgent = is_slow(track, ns) && (LOAD(track->threshold_ns) ||
                                            ns / 2 > LOAD(track->sum_ns) / (record->index + 1));

    if (record->start_ns >= LOAD(track->next_reference_ns)) {
        record->flags |= VERBS_REFERENCE;
        if (record->index >= WHYLAT_FIRST_SPANS)
            STORE(track->next_reference_ns, record->start_ns + WHYLAT_REFERENCE_PERIOD_NS);
    }
    record->cpu = own_cpu();
    if (!region_write(record, is_urgent) && is_urgent)
        ADD(track->dropped, 1);
}

void track_add(struct whylat_track *track, struct verbs_record *record)
{
    uint64_t ns = record->end_ns - record->start_ns;

    widen(track, ns);
    __atomic_fetch_add(&track->buckets[whylat_bucket_of(ns)], 1, __ATOMIC_RELEASE);
    ADD(track->sum_ns, ns);
    add_square(track, ns);
    record->index = __atomic_fetch_add(&track->count, 1, __ATOMIC_RELEASE);
    if (UNLIKELY(record->start_ns >= LOAD(track->next_reference_ns) || is_slow(track, ns)))
        report(track, record);
}

void track_abandon(struct whylat_track *track, struct verbs_record *record)
{
    record->flags |= VERBS_ABANDONED;
    record->index = LOAD(track->count);
    record->cpu = own_cpu();
    if (record->end_ns == record->start_ns || !region_write(record, false))
        ADD(track->abandoned, 1);
}
