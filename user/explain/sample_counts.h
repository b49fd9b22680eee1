/* How often each address was sampled, to set the outliers against the rest of a run. */
#pragma once

#include "base/map.h"
#include "model/report.h"

struct sample_counts {
    struct map by_address;
    uint64_t total;
};

void sample_counts_init(struct sample_counts *counts);
void sample_counts_free(struct sample_counts *counts);
int sample_counts_add(struct sample_counts *counts, const struct sample *sample);

/* Fills the result's sample table. `all` includes `in_outliers`. */
int sample_counts_compare(const struct sample_counts *in_outliers, const struct sample_counts *all,
                          struct result *result);
