/*
 * CLOCK_MONOTONIC at the price of reading the time stamp counter, where every timing
 * includes that price. It reads the real clock every 100 us and extrapolates in between, so
 * it stays within tens of nanoseconds of the kernel's spans even while NTP slews the clock. Zeroed,
 * or where the kernel itself does not trust the counter, every read is the real clock.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define FINE_CLOCK_SHIFT 32

struct clock_pair {
    uint64_t ns;
    uint64_t ticks;
};

struct fine_clock {
    struct clock_pair anchor;
    uint64_t reach_ticks; /* how far from the anchor to extrapolate; 0: not at all */
    uint64_t scaled_ns_per_tick;
    struct clock_pair rate_start;
    uint64_t widest_pair_ticks; /* a pair that took longer to read was interrupted; 0: no counter */
    uint32_t real_read_ns;      /* what a read of the real clock adds */
};

static inline uint64_t fine_clock_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Spins for a millisecond, to learn the counter's rate. */
void fine_clock_start(struct fine_clock *clock);
uint64_t fine_clock_read_real(struct fine_clock *clock);

/* May step back by a few nanoseconds at an anchor. */
static inline uint64_t fine_clock_read(struct fine_clock *clock)
{
    uint64_t ticks = clock->reach_ticks ? fine_clock_ticks() - clock->anchor.ticks : 0;

    if (unlikely(ticks >= clock->reach_ticks))
        return fine_clock_read_real(clock);
    return clock->anchor.ns + (ticks * clock->scaled_ns_per_tick >> FINE_CLOCK_SHIFT);
}

/* For the time of an arrival: the processor may not read the counter ahead of the poll. */
static inline uint64_t fine_clock_read_after_loads(struct fine_clock *clock)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
#endif
    return fine_clock_read(clock);
}
