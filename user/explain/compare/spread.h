/*
 * How a result varied in the course of its run. Latencies come in bursts, so their number says
 * little about how far a figure can be trusted; equal slices of time are nearly independent.
 */
#pragma once

#include "base/map.h"
#include "explain/compare/cause_key.h"
#include "explain/compare/lost_time.h"

#define SPREAD_PERCENTILES 5
/* A band is a quarter of an octave of a histogram. */
#define SPREAD_BAND_BUCKETS (1U << (HISTOGRAM_SUB_BITS - 2))
#define SPREAD_BANDS (HISTOGRAM_BUCKETS / SPREAD_BAND_BUCKETS)

extern const double spread_percents[SPREAD_PERCENTILES]; /* the last is 100 */

/* What slicing a result needs to know beforehand. */
struct extent {
    struct series series;
    uint64_t highest_threshold_ns;
    /* Iterations in a higher band than the threshold's, by the last snapshot; and those recorded.
     */
    uint64_t above_threshold;
    uint32_t recorded[SPREAD_BANDS];
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t paused_ns;
    uint64_t count;
    uint64_t percentiles[SPREAD_PERCENTILES];
};

struct extents {
    VECTOR(struct extent) list; /* by series id */
};

int extents_add(struct extents *extents, const struct event *event);
/* The time that was measured. */
double extent_seconds(const struct extent *extent);
/* The last threshold if every iteration above it was recorded, or else the highest. */
uint64_t extent_threshold_ns(const struct extent *extent);

struct result_spread {
    struct extent extent;
    uint64_t threshold_ns; /* for `lost` and all below it; may be raised at the start */
    struct time_slices above[SPREAD_PERCENTILES]; /* slow iterations above each percentile */
    struct time_slices worst_ns;
    struct time_slices slow_ns;
    struct time_slices usual_count; /* reference iterations that were not slow */
    struct time_slices usual_log_ns;
    struct time_slices lost;
    struct lost_time unexplained;
    struct map causes; /* struct culprit_key to struct lost_time */
    uint64_t worst_outlier_ns;
    struct culprit_key worst_cause; /* zeroed unless one cause has most of that outlier */
    double incomplete_ns;           /* unexplained, in outliers whose evidence is gone */
    double judged_count;     /* of the outliers, those in a higher bucket than the threshold */
    double judged_bucket_ns; /* and their durations as a histogram sums them */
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
/* The excess of iterations above the threshold that `histogram` holds, and no outlier matches. */
double spread_unrecorded_ns(const struct result_spread *result, const struct histogram *histogram);
void spread_free(struct spread *spread);
