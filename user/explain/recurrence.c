#include "explain/recurrence.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/order.h"

#define ENOUGH_INTERVALS 5
#define PERIOD_TOLERANCE 25 /* one part in so many */
#define MOST_SKIPPED 8
#define ENOUGH_FOR_BURSTS 8
#define QUIET_OCTAVES 4
#define LEAST_BURST_SIZE 3
#define LONE_BURST_PART 20

void recurrence_add(struct recurrence *recurrence, uint64_t start_ns, uint64_t end_ns,
                    uint64_t joins_ns)
{
    if (recurrence->count && start_ns <= recurrence->last_end_ns + joins_ns) {
        recurrence->last_end_ns = MAX(recurrence->last_end_ns, end_ns);
        return;
    }
    if (recurrence->count) {
        uint64_t interval_ns = start_ns - recurrence->last_ns;
        int octave = 63 - __builtin_clzll(interval_ns | 1);

        recurrence->recent_ns[(recurrence->count - 1) % RECURRENCE_INTERVALS] = interval_ns;
        recurrence->by_octave[MIN(octave, RECURRENCE_OCTAVES - 1)]++;
    } else {
        recurrence->first_ns = start_ns;
    }
    recurrence->count++;
    recurrence->last_ns = start_ns;
    recurrence->last_end_ns = end_ns;
}

/* Not every occurrence makes an outlier, so whole multiples of the period agree with it. */
uint64_t recurrence_period_ns(const struct recurrence *recurrence)
{
    struct recurrence sorted = *recurrence;
    size_t count = MIN(SATURATING_SUB(recurrence->count, 1), RECURRENCE_INTERVALS);
    size_t agreeing = 0;
    uint64_t periods = 0;
    uint64_t sum_ns = 0;

    if (count < ENOUGH_INTERVALS)
        return 0;
    qsort(sorted.recent_ns, count, sizeof(sorted.recent_ns[0]), order_u64);
    uint64_t guess_ns = MAX(sorted.recent_ns[count / 3], 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t interval_ns = sorted.recent_ns[i];
        uint64_t multiple = (interval_ns + guess_ns / 2) / guess_ns;
        uint64_t due_ns = multiple * guess_ns;

        if (!multiple || multiple > MOST_SKIPPED ||
            MAX(due_ns, interval_ns) - MIN(due_ns, interval_ns) > guess_ns / PERIOD_TOLERANCE)
            continue;
        agreeing++;
        periods += multiple;
        sum_ns += interval_ns;
    }
    return periods && agreeing * 4 >= count * 3 ? sum_ns / periods : 0;
}

/* Bursts are short intervals and long ones, with none of a length in between. */
uint64_t recurrence_burst_count(const struct recurrence *recurrence, uint64_t run_ns)
{
    uint64_t bursts = 1;
    uint64_t found = 0;
    int quiet = 0;

    if (recurrence->count < ENOUGH_FOR_BURSTS)
        return 0;
    for (int octave = RECURRENCE_OCTAVES - 1; octave >= 0; octave--) {
        if (!recurrence->by_octave[octave]) {
            quiet++;
            continue;
        }
        if (bursts > 1 && quiet >= QUIET_OCTAVES && bursts * LEAST_BURST_SIZE <= recurrence->count)
            found = bursts;
        bursts += recurrence->by_octave[octave];
        quiet = 0;
    }
    return found ?: recurrence->last_ns - recurrence->first_ns < run_ns / LONE_BURST_PART;
}
