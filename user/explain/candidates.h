/*
 * Iterations that may be outliers, with their claims, in little memory. They wait here because the
 * threshold and the median are final only at the end.
 */
#pragma once

#include "explain/claims.h"

struct candidate;

/* Zeroed means empty. */
struct candidates {
    VECTOR(struct candidate) list;
    struct claim_list claims;
    struct outlier settled;
};

/* The outlier has no timeline or samples, and is valid during the call only. */
struct outlier_visitor {
    int (*visit)(void *context, const struct outlier *outlier);
    void *context;
};

int candidates_add(struct candidates *candidates, const struct outlier *outlier,
                   const struct claims *claims);
/* In entries of about 100 bytes. */
size_t candidates_size(const struct candidates *candidates);
/* The least duration such that at least half of them are no longer, rounded up to a class. */
uint64_t candidates_middle_ns(const struct candidates *candidates);
/*
 * Removes those longer than `above_ns` and no longer than `up_to_ns`. The visitor, if any, gets
 * each, settled against the median.
 */
int candidates_take(struct candidates *candidates, uint64_t above_ns, uint64_t up_to_ns,
                    uint64_t median_ns, const struct outlier_visitor *visitor);
void candidates_free(struct candidates *candidates);
