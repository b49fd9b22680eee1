/*
 * How a result varied in the course of its run. Latencies come in bursts, so their number says
 * little about how far a figure can be trusted; equal slices of time are nearly independent.
 */
#pragma once

#include "base/map.h"
#include "explain/compare/cause_key.h"

#define SPREAD_SLICES 20
#define SPREAD_PERCENTILES 5

extern const double spread_percents[SPREAD_PERCENTILES]; /* the last is 100 */

/* What slicing a result needs to know beforehand. */
struct extent {
    struct series series;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t count;
    uint64_t percentiles[SPREAD_PERCENTILES];
};

struct extents {
    VECTOR(struct extent) list; /* by series id */
};

int extents_add(struct extents *extents, const struct event *event);

struct time_slices {
    double values[SPREAD_SLICES];
};

struct result_spread {
    struct extent extent;
    uint64_t threshold_ns; /* for `lost`, `unexplained` and `causes`; may be raised at the start */
    struct time_slices above[SPREAD_PERCENTILES]; /* slow iterations above each percentile */
    struct time_slices worst_ns;
    struct time_slices slow_ns;
    struct time_slices usual_count; /* reference iterations that were not slow */
    struct time_slices usual_log_ns;
    struct time_slices lost;
    struct time_slices unexplained;
    struct map causes; /* struct culprit_key to struct time_slices */
};

struct spread {
    struct names *names; /* for the causes' keys */
    VECTOR(struct result_spread) results;
    size_t cause_count;
    int error;
};

int spread_start(struct spread *spread, const struct extents *extents, struct names *names);
void spread_add_event(struct spread *spread, const struct event *event);
/* For analysis_options.on_outlier. */
void spread_add_outlier(void *spread, const struct series *series, const struct outlier *outlier);
void spread_free(struct spread *spread);
