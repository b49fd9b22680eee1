/* Fills a comparison from the reports of its two runs. These return 0 or -ENOMEM. */
#pragma once

#include "explain/compare/spread.h"
#include "model/comparison.h"

/* Before the runs are analysed: raises each threshold of `own` to that of its like in `other`. */
void compare_raise_thresholds(struct spread *own, const struct spread *other, uint64_t at_least_ns);

int compare_latency(struct comparison *comparison, const struct report *const reports[RUN_COUNT],
                    const struct spread *const spreads[RUN_COUNT]);
int compare_counts(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
int compare_profiles(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
/* The settings and the tuning that differ. */
int compare_facts(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
/* `repeat` compares `run` with another of the same set-up, whose figures widen the run's ranges. */
int compare_widen(struct comparison *comparison, enum run run, const struct comparison *repeat);
