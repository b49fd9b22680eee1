/*
 * One result's outliers: exactly its iterations above the last threshold. The totals never depend
 * on how many are kept in full.
 */
#pragma once

#include "explain/candidates.h"
#include "explain/cause_totals.h"
#include "explain/worst_outliers.h"

struct outlier_table {
    struct candidates candidates;
    struct cause_totals totals; /* of the candidates that had to make room */
    struct worst_outliers worst;
    struct map seen; /* how many were added, by pair of histogram buckets */
    uint64_t longest_ns;
};

void outlier_table_init(struct outlier_table *table, size_t top, struct names *names);
void outlier_table_free(struct outlier_table *table);

/* Takes a settled iteration that may be an outlier; and its timeline and samples, if it keeps it.
 */
int outlier_table_add(struct outlier_table *table, const struct series *series,
                      struct outlier *outlier, const struct claims *claims);
/*
 * These two give each outlier to the visitor once, when it goes into the totals. This one sums up
 * the shorter half of the candidates.
 */
int outlier_table_make_room(struct outlier_table *table, const struct series *series,
                            const struct outlier_visitor *visitor);
/*
 * Fills the result from its series and histogram. It may raise the threshold by up to an eighth.
 * With `is_whole`, every iteration of the histogram should have been added if it was slow, and
 * those that were not count as incomplete outliers.
 */
int outlier_table_close(struct outlier_table *table, bool is_whole,
                        const struct outlier_visitor *visitor, struct result *result);
