/* A limit on one latency figure, as in "p99.9=20us". */
#pragma once

#include "model/report.h"

#define BUDGETS_MAX 16

enum budget_figure {
    BUDGET_PERCENTILE, /* min is p0, and max is p100 */
    BUDGET_MEAN,
    BUDGET_STDDEV,
};

struct budget {
    char label[16];
    enum budget_figure figure;
    double percent;
    uint64_t limit_ns;
};

struct budgets {
    struct budget items[BUDGETS_MAX];
    size_t count;
};

/* Adds those of a comma-separated list. Returns 0, -EINVAL or -E2BIG, without logging. */
int budgets_parse(struct budgets *budgets, const char *text);
/* The figure that it limits, given the percentile that it names. */
uint64_t budget_figure_ns(const struct budget *budget, const struct latency *latency,
                          uint64_t percentile_ns);
/* Logs each figure that is over its limit. A report with losses, or nothing measured, fails. */
bool budgets_met(const struct budgets *budgets, const struct report *report);
