/*
 * Where a collector has no CPU of its own, every round would be an outlier of whylat's making. The
 * loops then run in batches. Each batch ends by itself, and the round comes while the clock stands.
 */
#pragma once

#include "measure/run/run_ends.h"

struct run_batches {
    struct run_ends *ends;
    uint32_t series;
    bool is_on;
    uint64_t end_ns;     /* of the whole series; 0 until its first iteration */
    uint64_t stopped_ns; /* when the last batch ended */
};

void run_batches_init(struct run_batches *batches, struct run_ends *ends, uint32_t series);
/* Cuts the plan of the whole series down to its next batch. */
void run_batches_plan(struct run_batches *batches, uint64_t median_ns, struct loop_plan *plan);
/* After the loops have stopped: does the round, and says whether another batch follows. */
bool run_batches_go_on(struct run_batches *batches);
