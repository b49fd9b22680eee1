/*
 * Sums over outliers, by culprit. They are kept apart by class of duration, so that a threshold
 * and a median that come later still apply to them.
 */
#pragma once

#include "base/map.h"
#include "model/report.h"

struct cause_totals {
    struct map culprits;
    struct map classes;
    struct map parts;   /* a culprit's sum within a class */
    const char *others; /* names the culprits that the table has no room for */
    size_t max_culprits;
};

void cause_totals_init(struct cause_totals *totals, struct names *names);
void cause_totals_free(struct cause_totals *totals);

/* For periods and bursts. Call it in the order of the iterations. */
int cause_totals_note_times(struct cause_totals *totals, const struct outlier *outlier,
                            uint64_t median_ns);
int cause_totals_add(struct cause_totals *totals, const struct outlier *outlier);
/*
 * Drops all at or below the threshold, and returns it. Where it would divide a class, it rises to
 * the top of that class.
 */
uint64_t cause_totals_cut(struct cause_totals *totals, uint64_t threshold_ns);
/* Fills the result's counts, sums and causes, by its median. */
int cause_totals_close(struct cause_totals *totals, struct result *result);
