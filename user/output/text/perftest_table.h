/* The table that ib_write_lat and its siblings print, for the programs that parse it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/histogram.h"

struct perftest_table {
    FILE *out;
    bool halves;          /* a ping-pong shows one-way times */
    bool for_duration;    /* perftest's four columns for -D come first */
    double cycles_per_ns; /* times are in cycles unless this is 0 */
};

void perftest_table_rule(const struct perftest_table *table);
/* A rule, then the names of the columns. */
void perftest_table_heading(const struct perftest_table *table);
void perftest_table_samples(const struct perftest_table *table, const uint64_t *durations_ns,
                            size_t count);
void perftest_table_row(const struct perftest_table *table, uint64_t message_bytes,
                        const struct histogram *durations);
