/* Whether a cause recurs regularly or comes in bursts, in constant memory. */
#pragma once

#include <stdint.h>

#define RECURRENCE_INTERVALS 32
#define RECURRENCE_OCTAVES 48

/* Zeroed means that nothing has occurred. */
struct recurrence {
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t last_end_ns;
    uint64_t count; /* of occurrences */
    uint64_t recent_ns[RECURRENCE_INTERVALS];
    uint32_t by_octave[RECURRENCE_OCTAVES];
};

/* One that starts within `joins_ns` of the last one's end is the same occurrence, going on. */
void recurrence_add(struct recurrence *recurrence, uint64_t start_ns, uint64_t end_ns,
                    uint64_t joins_ns);

/* These read 0 where there is no such pattern. */
uint64_t recurrence_period_ns(const struct recurrence *recurrence);
uint64_t recurrence_burst_count(const struct recurrence *recurrence, uint64_t run_ns);
