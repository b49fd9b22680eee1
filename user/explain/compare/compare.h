/* Fills a comparison from the reports of its two runs. These return 0 or -ENOMEM. */
#pragma once

#include "explain/compare/spread.h"
#include "model/comparison.h"

/*
 * Before the runs are analysed: has each pair of results sum its causes above one threshold, the
 * higher of theirs or `at_least_ns`.
 */
void compare_agree_on_thresholds(struct spread spreads[RUN_COUNT], uint64_t at_least_ns);

int compare_latency(struct comparison *comparison, const struct report *const reports[RUN_COUNT],
                    const struct spread spreads[RUN_COUNT]);
int compare_counts(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
int compare_profiles(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
/* The settings and the tuning that differ. */
int compare_facts(struct comparison *comparison, const struct report *const reports[RUN_COUNT]);
/* `repeat` compares `run` with another of the same set-up, whose figures widen the run's ranges. */
int compare_widen(struct comparison *comparison, enum run run, const struct comparison *repeat);
