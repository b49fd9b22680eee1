/* Open iterations. Each waits here for a later one to take its place, or for the end. */
#pragma once

#include "base/map.h"
#include "explain/worst_outliers.h"

struct unfinished_outlier {
    struct kept_outlier kept;
    uint32_t series;
};

NAMED_VECTOR(unfinished_list, struct unfinished_outlier);

struct unfinished {
    struct map by_start;
};

void unfinished_init(struct unfinished *unfinished);
void unfinished_free(struct unfinished *unfinished);

/* Drops the one that this iteration takes the place of, if there is one. */
void unfinished_supersede(struct unfinished *unfinished, const struct iteration *iteration);
/* Takes the outlier's timeline and samples. Returns 0, -ENOMEM, or -E2BIG if there are too many. */
int unfinished_add(struct unfinished *unfinished, uint32_t series, struct outlier *outlier,
                   const struct claims *claims);
/* Moves all to the list, by start. */
int unfinished_take(struct unfinished *unfinished, struct unfinished_list *list);
