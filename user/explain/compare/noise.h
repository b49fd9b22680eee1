/* The range that chance alone gives each figure of a run; docs/diff.md explains the method. */
#pragma once

#include "explain/compare/spread.h"
#include "model/comparison.h"

/* `which` is an index into spread_percents. `other` is the run that it is compared with. */
struct estimate noise_of_percentile(const struct histogram *histogram,
                                    const struct result_spread *spread, int which,
                                    const struct extent *other);
struct estimate noise_of_mean(const struct histogram *histogram,
                              const struct result_spread *spread);
/* Nanoseconds lost in a second. NULL slices lost nothing. */
struct estimate noise_of_loss(const struct time_slices *lost, const struct extent *extent);
/* A count without a history, times `scale`. */
struct estimate noise_of_count(uint64_t count, double scale);
