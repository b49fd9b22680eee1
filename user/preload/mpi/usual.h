/* How long something usually takes, in constant memory and a few nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define USUAL_SAMPLES 15
#define USUAL_LEARNING 32
/* A prime, so that it samples every phase of a program's cycle. */
#define USUAL_STRIDE 11
/* So many long ones in a row are a new phase. */
#define USUAL_STREAK 8

/* Zeroed means that nothing is known, and so everything above the floor is long. */
struct usual {
    uint64_t median_ns;
    uint64_t spread_ns;
    uint32_t taken;
    uint16_t skips_left;
    uint16_t streak;
    uint64_t recent_ns[USUAL_SAMPLES];
};

void usual_take(struct usual *usual, uint64_t ns);

static inline void usual_add(struct usual *usual, uint64_t ns, bool is_long)
{
    usual->streak = is_long ? usual->streak + 1 : 0;
    if (usual->skips_left && usual->streak < USUAL_STREAK)
        usual->skips_left--;
    else
        usual_take(usual, ns);
}
