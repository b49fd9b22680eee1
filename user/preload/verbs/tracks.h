/* Counts a request that is over, and tells whylat of it if it is worth a look. */
#pragma once

#include "preload/verbs/region.h"

static inline void track_add_square(struct whylat_track *track, uint64_t ns)
{
    double before = 0;
    double after = 0;

    __atomic_load(&track->sum_of_squares, &before, __ATOMIC_RELAXED);
    do
        after = before + (double)(int64_t)ns * (double)(int64_t)ns;
    while (!__atomic_compare_exchange(&track->sum_of_squares, &before, &after, true,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static inline void track_widen(struct whylat_track *track, uint64_t ns)
{
    uint64_t seen = 0;

    while (UNLIKELY(ns < (seen = LOAD(track->min_ns))) && !SWAP_IF(track->min_ns, seen, ns))
        continue;
    while (UNLIKELY(ns > (seen = LOAD(track->max_ns))) && !SWAP_IF(track->max_ns, seen, ns))
        continue;
}

/* Until whylat has set a threshold, the rule is that of the marks. */
static inline bool track_is_slow(const struct whylat_track *track, uint64_t ns)
{
    uint64_t threshold_ns = LOAD(track->threshold_ns);
    uint64_t min_ns = LOAD(track->min_ns);

    if (threshold_ns)
        return ns > threshold_ns;
    return ns > min_ns + WHYLAT_MIN_EXCESS_NS && ns > 2 * min_ns;
}

/* Returns whether the request is to be reported, with that `index`. */
static inline bool track_add(struct whylat_track *track, uint64_t start_ns, uint64_t ns,
                             uint64_t *index)
{
    track_widen(track, ns);
    __atomic_fetch_add(&track->buckets[whylat_bucket_of(ns)], 1, __ATOMIC_RELEASE);
    ADD(track->sum_ns, ns);
    track_add_square(track, ns);
    *index = __atomic_fetch_add(&track->count, 1, __ATOMIC_RELEASE);
    return start_ns >= LOAD(track->next_reference_ns) || track_is_slow(track, ns);
}

void track_report(struct whylat_track *track, struct verbs_record *record);
/* It failed, or its queue pair went away first. It stays out of the histogram. */
void track_abandon(struct whylat_track *track, struct verbs_record *record);
