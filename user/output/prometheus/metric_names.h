/* What each metric is called, and what it means. Users' alerts depend on these: rename none. */
#pragma once

#include <stdbool.h>

#include "output/prometheus/metrics.h"

/* Its values are longer than those of other labels. */
#define LABEL_CGROUP "cgroup"

enum metric_type {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM,
};

struct metric_name {
    const char *name; /* one that holds "_seconds" is given in nanoseconds */
    enum metric_type type;
    const char *help;
    const char *labels[METRIC_LABELS];
};

extern const struct metric_name metric_names[METRIC_COUNT];

/* Whether a label takes its values from a fixed list. */
bool metric_label_is_bounded(const char *label);
