#include "explain/compare/spread.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "explain/analysis.h"

/* Further causes are told apart by kind and side alone. */
#define MAX_CAUSES 65536

const double spread_percents[SPREAD_PERCENTILES] = {50, 99, 99.9, 99.99, 100};

static bool is_measured(const struct event *event)
{
    return event->type == EVENT_ITERATION && event->participant == PARTICIPANT_LOCAL &&
           event->iteration.index >= 0 && event->iteration.end_ns > event->iteration.start_ns;
}

static int open_series(struct extents *extents, const struct series *series)
{
    if (series->id >= MAX_SERIES)
        return 0;
    while (extents->list.count <= series->id)
        if (vector_push(&extents->list, (struct extent){0}))
            return -ENOMEM;

    struct extent *extent = &extents->list.items[series->id];
    extent->series = *series;
    extent->highest_threshold_ns = MAX(extent->highest_threshold_ns, series->threshold_ns);
    return 0;
}

static unsigned band_of(uint64_t ns)
{
    return histogram_bucket_of(ns) / SPREAD_BAND_BUCKETS;
}

static void take_snapshot(struct extent *extent, const struct histogram *histogram)
{
    unsigned first = (band_of(extent->series.threshold_ns) + 1) * SPREAD_BAND_BUCKETS;

    extent->count = histogram->count;
    for (int i = 0; i < SPREAD_PERCENTILES; i++)
        extent->percentiles[i] = histogram_percentile(histogram, spread_percents[i]);
    extent->above_threshold = 0;
    for (unsigned bucket = first; bucket < HISTOGRAM_BUCKETS; bucket++)
        extent->above_threshold += histogram->buckets[bucket];
}

int extents_add(struct extents *extents, const struct event *event)
{
    if (event->participant != PARTICIPANT_LOCAL)
        return 0;
    if (event->type == EVENT_SERIES)
        return open_series(extents, &event->series);
    if (is_measured(event) && event->iteration.series < extents->list.count) {
        const struct iteration *iteration = &event->iteration;
        struct extent *extent = &extents->list.items[iteration->series];

        if (!extent->last_ns || iteration->start_ns < extent->first_ns)
            extent->first_ns = iteration->start_ns;
        extent->last_ns = MAX(extent->last_ns, iteration->end_ns);
        extent->recorded[band_of(iteration->end_ns - iteration->start_ns)]++;
    } else if (event->type == EVENT_PAUSE && event->pause.series < extents->list.count) {
        extents->list.items[event->pause.series].paused_ns +=
            SATURATING_SUB(event->pause.end_ns, event->pause.start_ns);
    } else if (event->type == EVENT_LATENCY && event->latency.series < extents->list.count) {
        take_snapshot(&extents->list.items[event->latency.series], event->latency.histogram);
    }
    return 0;
}

double extent_seconds(const struct extent *extent)
{
    return (double)SATURATING_SUB(extent->last_ns - extent->first_ns, extent->paused_ns) /
           NS_PER_SECOND;
}

uint64_t extent_threshold_ns(const struct extent *extent)
{
    uint64_t recorded = 0;

    for (unsigned band = band_of(extent->series.threshold_ns) + 1; band < SPREAD_BANDS; band++)
        recorded += extent->recorded[band];
    return recorded >= extent->above_threshold ? extent->series.threshold_ns
                                               : extent->highest_threshold_ns;
}

int spread_start(struct spread *spread, const struct extents *extents, struct names *names)
{
    *spread = (struct spread){.names = names};
    vector_for_each (extent, &extents->list) {
        const struct result_spread result = {
            .extent = *extent,
            .threshold_ns = extent_threshold_ns(extent),
            .causes = MAP_OF(struct culprit_key, struct lost_time),
        };

        if (vector_push(&spread->results, result))
            return -ENOMEM;
    }
    return 0;
}

static unsigned slice_of(const struct extent *extent, uint64_t instant_ns)
{
    uint64_t width_ns = (extent->last_ns - extent->first_ns) / SPREAD_SLICES + 1;

    return (unsigned)MIN(SATURATING_SUB(instant_ns, extent->first_ns) / width_ns,
                         SPREAD_SLICES - 1U);
}

void spread_add_event(struct spread *spread, const struct event *event)
{
    const struct iteration *iteration = &event->iteration;

    if (!is_measured(event) || iteration->series >= spread->results.count)
        return;
    struct result_spread *result = &spread->results.items[iteration->series];
    unsigned slice = slice_of(&result->extent, iteration->start_ns);
    uint64_t ns = iteration->end_ns - iteration->start_ns;

    result->worst_ns.values[slice] = fmax(result->worst_ns.values[slice], (double)ns);
    if (!(iteration->flags & ITERATION_SLOW)) {
        result->usual_count.values[slice]++;
        result->usual_log_ns.values[slice] += log((double)ns);
        return;
    }
    result->slow_ns.values[slice] += (double)ns;
    for (int i = 0; i < SPREAD_PERCENTILES; i++)
        result->above[i].values[slice] += ns > result->extent.percentiles[i];
}

static struct lost_time *lost_to(struct spread *spread, struct map *causes,
                                 const struct culprit *culprit)
{
    struct culprit_key key = cause_key_of(culprit, spread->names);
    struct lost_time *known = map_find(causes, &key);

    if (known)
        return known;
    if (++spread->cause_count > MAX_CAUSES)
        key.name = key.detail = key.source = NULL;
    return map_insert(causes, &key);
}

void spread_add_outlier(void *spread, const struct series *series, const struct outlier *outlier)
{
    struct spread *all = spread;

    if (series->id >= all->results.count)
        return;
    struct result_spread *result = &all->results.items[series->id];
    unsigned slice = slice_of(&result->extent, outlier->start_ns);

    if (outlier->duration_ns <= result->threshold_ns)
        return;
    result->lost.values[slice] += (double)outlier->excess_ns;
    lost_time_add(&result->unexplained, slice, outlier->start_ns, outlier->unexplained_ns);
    if (outlier->duration_ns > result->worst_outlier_ns) {
        const struct cause *top = outlier->causes.items;

        result->worst_outlier_ns = outlier->duration_ns;
        result->worst_cause = outlier->causes.count && top->ns > outlier->excess_ns / 2
                                  ? cause_key_of(&top->culprit, all->names)
                                  : (struct culprit_key){0};
    }
    if (outlier->incomplete)
        result->incomplete_ns += (double)outlier->unexplained_ns;
    unsigned bucket = histogram_bucket_of(outlier->duration_ns);
    if (bucket > histogram_bucket_of(result->threshold_ns)) {
        result->judged_count++;
        result->judged_bucket_ns += (double)histogram_bucket_middle(bucket);
    }
    vector_for_each (cause, &outlier->causes) {
        struct lost_time *lost = lost_to(all, &result->causes, &cause->culprit);

        if (lost)
            lost_time_add(lost, slice, cause->start_ns, cause->ns);
        else
            all->error = -ENOMEM;
    }
}

double spread_unrecorded_ns(const struct result_spread *result, const struct histogram *histogram)
{
    bool all_excess = result->extent.series.flags & SERIES_INTERRUPTIONS;
    double median_ns = all_excess ? 0 : (double)histogram_percentile(histogram, 50);
    double count = -result->judged_count;
    double ns = -result->judged_bucket_ns;

    if (result->extent.series.flags & SERIES_EXCERPT)
        return 0;
    for (unsigned i = histogram_bucket_of(result->threshold_ns) + 1; i < HISTOGRAM_BUCKETS; i++) {
        count += (double)histogram->buckets[i];
        ns += (double)histogram->buckets[i] * (double)histogram_bucket_middle(i);
    }
    return count > 0 ? fmax(ns - count * median_ns, 0) : 0;
}

void spread_free(struct spread *spread)
{
    vector_for_each (result, &spread->results)
        map_free(&result->causes);
    vector_free(&spread->results);
}
