/* One result's outliers: totals over all of them, and the worst in full. */
#pragma once

#include "base/map.h"
#include "explain/claims.h"
#include "explain/evidence.h"

struct kept_outlier {
    struct outlier outlier;
    struct claims claims;
};

struct outlier_table {
    struct map totals;
    VECTOR(struct kept_outlier) worst; /* a heap, with the least bad first */
    size_t top;
    const char *others; /* names the culprits that the table has no room for */
    uint64_t count;
    uint64_t incomplete_count;
    uint64_t duration_ns;
    uint64_t unexplained_count;
    uint64_t unexplained_worst_ns;
};

void outlier_table_init(struct outlier_table *table, size_t top, struct names *names);
void outlier_table_free(struct outlier_table *table);

/* If the outlier is among the worst, this takes the evidence's spans and samples. */
int outlier_table_add(struct outlier_table *table, const struct series *series,
                      const struct outlier *outlier, const struct claims *claims,
                      struct evidence *evidence);

/* Settles everything against the final median, and moves it to the result. */
int outlier_table_close(struct outlier_table *table, uint64_t median_ns, struct result *result);
