/* Whether a cause recurs regularly or comes in bursts, in constant memory. */
#pragma once

#include <stdint.h>

#define RHYTHM_INTERVALS 32
#define RHYTHM_OCTAVES 48

/* Zeroed means that nothing has occurred. */
struct rhythm {
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t last_end_ns;
    uint64_t count; /* of occurrences */
    uint64_t recent_ns[RHYTHM_INTERVALS];
    uint32_t by_octave[RHYTHM_OCTAVES];
};

/* One that starts within `joins_ns` of the last one's end is the same occurrence, going on. */
void rhythm_add(struct rhythm *rhythm, uint64_t start_ns, uint64_t end_ns, uint64_t joins_ns);

/* These read 0 where there is no such pattern. */
uint64_t rhythm_period_ns(const struct rhythm *rhythm);
uint64_t rhythm_burst_count(const struct rhythm *rhythm, uint64_t run_ns);
