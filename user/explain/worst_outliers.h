/* The longest iterations of a result, kept in full. */
#pragma once

#include "explain/claims.h"

/* It owns its claims, and the outlier's timeline and samples. */
struct kept_outlier {
    struct outlier outlier;
    struct claims claims;
};

/* Set `top`, and zero the rest. */
struct worst_outliers {
    size_t top;
    VECTOR(struct kept_outlier) heap; /* the least bad first */
};

/* Copies the claims, and takes the outlier's timeline and samples. */
int kept_outlier_init(struct kept_outlier *kept, struct outlier *outlier,
                      const struct claims *claims);
void kept_outlier_free(struct kept_outlier *kept);

/* If the outlier is among the worst, this takes its timeline and samples. */
int worst_outliers_add(struct worst_outliers *worst, struct outlier *outlier,
                       const struct claims *claims);
/* Moves those above the result's threshold to it, settled against its median. */
int worst_outliers_close(struct worst_outliers *worst, struct result *result);
void worst_outliers_free(struct worst_outliers *worst);
