#include "base/fine_clock.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CLOCKSOURCE "/sys/devices/system/clocksource/clocksource0/current_clocksource"
#define REACH_NS (100 * NS_PER_US)
#define FIRST_RATE_WINDOW_NS NS_PER_MS
#define RATE_WINDOW_NS (16 * NS_PER_MS)
/* A larger change is a jump of the counter, as after a suspend, and no new rate. */
#define LARGEST_RATE_CHANGE 0.125
#define TRIAL_PAIRS 64

/* Returns how many ticks the reading took. */
static uint64_t read_pair(struct clock_pair *pair)
{
    uint64_t before = fine_clock_ticks();

    pair->ns = clock_now_ns();
    uint64_t width = fine_clock_ticks() - before;

    pair->ticks = before + width / 2;
    return width;
}

static void learn_rate(struct fine_clock *clock)
{
    double known = (double)clock->scaled_ns_per_tick;
    double rate = (double)(clock->anchor.ns - clock->rate_start.ns) * (1ULL << FINE_CLOCK_SHIFT) /
                  (double)MAX(clock->anchor.ticks - clock->rate_start.ticks, 1);

    if (known == 0 || fabs(rate - known) < known * LARGEST_RATE_CHANGE)
        clock->scaled_ns_per_tick = (uint64_t)rate;
    clock->rate_start = clock->anchor;
}

uint64_t fine_clock_read_real(struct fine_clock *clock)
{
    if (!clock->widest_pair_ticks)
        return clock_now_ns();
    clock->reach_ticks = 0;
    if (read_pair(&clock->anchor) > clock->widest_pair_ticks)
        return clock->anchor.ns;
    if (clock->anchor.ns - clock->rate_start.ns >=
        (clock->scaled_ns_per_tick ? RATE_WINDOW_NS : FIRST_RATE_WINDOW_NS))
        learn_rate(clock);
    if (clock->scaled_ns_per_tick)
        clock->reach_ticks = (REACH_NS << FINE_CLOCK_SHIFT) / clock->scaled_ns_per_tick;
    return clock->anchor.ns;
}

/* With the C library alone, since this file is also loaded into users' programs. */
static bool kernel_trusts_counter(void)
{
    FILE *file = fopen(CLOCKSOURCE, "re");
    char source[32];
    bool is_trusted = file && fgets(source, sizeof(source), file) && strcmp(source, "tsc\n") == 0;

    if (file)
        fclose(file);
    return is_trusted;
}

void fine_clock_start(struct fine_clock *clock)
{
    uint64_t narrowest = UINT64_MAX;

    *clock = (struct fine_clock){0};
    if (!kernel_trusts_counter())
        return;
    for (int i = 0; i < TRIAL_PAIRS; i++) {
        struct clock_pair pair;
        uint64_t width = read_pair(&pair);

        if (width < narrowest) {
            narrowest = width;
            clock->rate_start = pair;
        }
    }
    clock->widest_pair_ticks = 3 * narrowest;
    for (uint64_t until_ns = clock_now_ns() + FIRST_RATE_WINDOW_NS;
         fine_clock_read_real(clock) < until_ns;)
        ;
    /* The loop may have lost its CPU just as the rate was due. */
    for (int i = 0; i < TRIAL_PAIRS && !clock->scaled_ns_per_tick; i++)
        fine_clock_read_real(clock);
    clock->real_read_ns = (uint32_t)(narrowest * clock->scaled_ns_per_tick >> FINE_CLOCK_SHIFT);
}
