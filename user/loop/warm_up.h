/* What a warm-up says about the series that follows it. */
#pragma once

#include "loop/loop.h"

struct warm_up {
    uint64_t median_ns;
    uint64_t threshold_ns;
    uint64_t gap_floor_ns;
    uint64_t cycle_ns; /* from one iteration's start to the next */
    uint64_t stride;   /* between references: a power of two */
    uint64_t lead_in;
};

/* The median period of a loop's latest fruitless polls; 0 if it made none. */
uint64_t warm_up_poll_ns(const struct loop_memory *memory);
uint64_t warm_up_gap_floor_ns(uint64_t poll_ns);
/* `poll_ns` is that of the slower end. */
struct warm_up warm_up_of(const struct histogram *durations, uint64_t poll_ns,
                          const struct run_settings *settings);
struct loop_limits warm_up_limits(const struct warm_up *warm_up, enum role role);
