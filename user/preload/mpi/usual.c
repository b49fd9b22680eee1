#include "preload/mpi/usual.h"

#include <sys/param.h>

#define TAKES_PER_SORT 8
#define FEWEST_FOR_SPREAD 8

void usual_take(struct usual *usual, uint64_t ns)
{
    uint64_t sorted[USUAL_SAMPLES] = {0};

    if (usual->streak >= USUAL_STREAK)
        usual->taken = usual->streak = 0;
    usual->recent_ns[usual->taken++ % USUAL_SAMPLES] = ns;
    usual->skips_left = usual->taken < USUAL_LEARNING ? 0 : USUAL_STRIDE - 1;
    if (usual->taken > USUAL_LEARNING && usual->taken % TAKES_PER_SORT)
        return;
    unsigned count = MIN(usual->taken, USUAL_SAMPLES);

    for (unsigned i = 0; i < count; i++) {
        unsigned place = i;

        for (; place && sorted[place - 1] > usual->recent_ns[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = usual->recent_ns[i];
    }
    /* The lower of two, since a first call pays for setting up. */
    usual->median_ns = sorted[(MAX(count, 1) - 1) / 2];
    /* The narrower side: a run of spikes must not widen it. */
    usual->spread_ns = count < FEWEST_FOR_SPREAD ? 0
                                                 : MIN(sorted[count * 3 / 4] - usual->median_ns,
                                                       2 * (usual->median_ns - sorted[count / 4]));
}
