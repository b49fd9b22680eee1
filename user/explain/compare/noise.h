/* The range that chance alone gives each figure of a run; docs/diff.md explains the method. */
#pragma once

#include "explain/compare/spread.h"
#include "model/comparison.h"

/* One result of one run, and what its ranges depend on. */
struct noise_input {
    const struct histogram *histogram;
    const struct result_spread *spread;
    const struct extent *other; /* the run that it is compared with */
    bool in_vm;
    bool both_ends_here;
};

/* `which` is an index into spread_percents. */
struct estimate noise_of_percentile(const struct noise_input *input, int which);
struct estimate noise_of_mean(const struct noise_input *input);

/* These give nanoseconds lost in a second. */
struct estimate noise_of_cause(const struct noise_input *input, const struct lost_time *lost,
                               bool has_culprit);
struct estimate noise_of_all_lost(const struct noise_input *input);
/* The least change of a cause that matters, given all that each run lost. */
double noise_floor(const struct estimate lost[RUN_COUNT]);

/* A count without a history, times `scale`. Work repeats itself closely, and interrupts do not. */
struct estimate noise_of_count(uint64_t count, double scale, bool is_work);
