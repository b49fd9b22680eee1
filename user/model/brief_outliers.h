/*
 * The worst outliers of a result without their timelines, in about 100 bytes each. A report keeps
 * few in full; a large --top gets the others from here.
 */
#pragma once

#include "model/report.h"

struct brief_outliers;

struct brief_outliers *brief_outliers_new(size_t top);
void brief_outliers_free(struct brief_outliers *brief);
/* These return 0 or -ENOMEM. An outlier's samples are noted first, while it still has them. */
int brief_outliers_note_samples(struct brief_outliers *brief, const struct outlier *outlier);
int brief_outliers_add(struct brief_outliers *brief, const struct outlier *outlier);
/* Keeps those that follow the result's own, and lends them to it. */
void brief_outliers_close(struct brief_outliers *brief, struct result *result);

/* Reads all the outliers that a result lists. Start with {.result = result}. */
struct outlier_reader {
    const struct result *result;
    struct outlier unpacked;
};

size_t outliers_listed(const struct result *result);
/* Rank 0 is the worst. The outlier lasts until the next call. NULL when out of memory. */
const struct outlier *outlier_reader_get(struct outlier_reader *reader, size_t rank);
void outlier_reader_free(struct outlier_reader *reader);
