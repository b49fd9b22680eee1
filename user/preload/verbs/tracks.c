#include "preload/verbs/tracks.h"

#include <errno.h>
#include <sched.h>

static uint16_t own_cpu(void)
{
    int error = errno;
    int cpu = sched_getcpu();

    errno = error;
    return (uint16_t)cpu;
}

void track_report(struct whylat_track *track, struct verbs_record *record)
{
    uint64_t ns = record->end_ns - record->start_ns;
    /* In a deep queue nearly all pass the first rule, and would crowd out the slow ones. */
    bool is_urgent =
        track_is_slow(track, ns) &&
        (LOAD(track->threshold_ns) || ns / 2 > LOAD(track->sum_ns) / (record->index + 1));

    if (record->start_ns >= LOAD(track->next_reference_ns)) {
        record->flags |= VERBS_REFERENCE;
        if (record->index >= WHYLAT_FIRST_SPANS)
            STORE(track->next_reference_ns, record->start_ns + WHYLAT_REFERENCE_PERIOD_NS);
    }
    record->cpu = own_cpu();
    if (!region_write(record, is_urgent) && is_urgent)
        ADD(track->dropped, 1);
}

void track_abandon(struct whylat_track *track, struct verbs_record *record)
{
    record->flags |= VERBS_ABANDONED;
    record->index = LOAD(track->count);
    record->cpu = own_cpu();
    if (record->end_ns == record->start_ns || !region_write(record, false))
        ADD(track->abandoned, 1);
}
