#include "sources/marks/mark_open_spans.h"

#include "sources/marks/mark_track.h"

/* A younger span is not worth a look at its thread. */
#define OVERDUE_NS NS_PER_MS

void span_starts_read(const struct whylat_track *track, uint32_t version,
                      struct span_starts *starts)
{
    uint64_t latest_ns = 0;

    starts->read_ns = clock_now_ns();
    starts->abandoned = MIN(SHARED_READ(track->abandoned), UINT32_MAX);
    starts->tid = SHARED_READ(track->tid);
    starts->next_index = SHARED_READ(track->count) - SHARED_READ(track->first_index);
    starts->unlisted = MIN(SHARED_READ(track->unlisted), UINT32_MAX);
    starts->count = 0;
    if ((latest_ns = SHARED_READ(track->open_ns)))
        starts->ns[starts->count++] = latest_ns;
    if (version < 2 || !SHARED_READ(track->earlier_count))
        return;
    for (size_t i = 0; i < WHYLAT_EARLIER_SPANS; i++) {
        uint64_t start_ns = SHARED_READ(track->earlier_ns[i]);

        if (start_ns && start_ns != latest_ns)
            starts->ns[starts->count++] = start_ns;
    }
}

static void count_abandoned(struct open_spans *open, struct timed_name *timed, uint64_t count)
{
    open->abandoned += count;
    timed_name_count_abandoned(timed, count);
}

static int note_each(const struct open_spans *open, const struct span_starts *starts, size_t count,
                     const struct open_spans_reading *reading)
{
    uint64_t end_ns = open->thread_has_ended ? open->alive_ns : starts->read_ns;
    uint64_t now_ns = clock_now_ns();
    int error = 0;

    for (size_t i = 0; i < count && !error; i++) {
        uint64_t start_ns = starts->ns[i] - (uint64_t)reading->clock_offset_ns;
        struct iteration iteration = {.index = (int64_t)(starts->next_index & INT64_MAX / 2),
                                      .start_ns = start_ns,
                                      .end_ns = MAX(start_ns, end_ns),
                                      .tid = reading->tid,
                                      .flags = ITERATION_OPEN | ITERATION_ABANDONED};

        if (start_ns >= reading->earliest_ns && start_ns <= now_ns)
            error = open->thread_has_ended ? timed_name_offer(reading->timed, &iteration)
                                           : timed_name_note_open(reading->timed, &iteration);
    }
    return error;
}

int open_spans_update(struct open_spans *open, const struct span_starts *starts,
                      const struct open_spans_reading *reading)
{
    /* With so many unended, the program drops spans on purpose, and only the latest is under way.
     */
    size_t count = starts->unlisted > WHYLAT_EARLIER_SPANS ? MIN(starts->count, 1) : starts->count;
    bool is_overdue = reading->is_last && count;

    if (starts->tid != open->inner_tid)
        *open = (struct open_spans){.abandoned = open->abandoned, .inner_tid = starts->tid};
    count_abandoned(open, reading->timed, SATURATING_SUB(starts->abandoned, open->abandoned));
    if (open->thread_has_ended)
        return 0;
    for (size_t i = 0; i < count; i++)
        is_overdue |=
            starts->ns[i] - (uint64_t)reading->clock_offset_ns + OVERDUE_NS < starts->read_ns;
    if (is_overdue && mark_owner_has_thread(reading->owner, reading->tid))
        open->alive_ns = starts->read_ns;
    else if (is_overdue)
        open->thread_has_ended = true;
    if (open->thread_has_ended || reading->is_last) {
        count_abandoned(open, reading->timed, starts->unlisted + starts->count - count);
        open->abandoned += count;
    }
    return note_each(open, starts, count, reading);
}
