#include "explain/compare/spread.h"

#include <errno.h>
#include <math.h>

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

    struct series *known = &extents->list.items[series->id].series;
    uint64_t highest_ns = MAX(known->threshold_ns, series->threshold_ns);
    *known = *series;
    known->threshold_ns = highest_ns;
    return 0;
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
    } else if (event->type == EVENT_LATENCY && event->latency.series < extents->list.count) {
        struct extent *extent = &extents->list.items[event->latency.series];

        extent->count = event->latency.histogram->count;
        for (int i = 0; i < SPREAD_PERCENTILES; i++)
            extent->percentiles[i] =
                histogram_percentile(event->latency.histogram, spread_percents[i]);
    }
    return 0;
}

int spread_start(struct spread *spread, const struct extents *extents, struct names *names)
{
    *spread = (struct spread){.names = names};
    vector_for_each (extent, &extents->list) {
        const struct result_spread result = {
            .extent = *extent,
            .threshold_ns = extent->series.threshold_ns,
            .causes = MAP_OF(struct culprit_key, struct time_slices),
        };

        if (vector_push(&spread->results, result))
            return -ENOMEM;
    }
    return 0;
}

static size_t slice_of(const struct extent *extent, uint64_t instant_ns)
{
    uint64_t width_ns = (extent->last_ns - extent->first_ns) / SPREAD_SLICES + 1;

    return MIN(SATURATING_SUB(instant_ns, extent->first_ns) / width_ns, SPREAD_SLICES - 1U);
}

void spread_add_event(struct spread *spread, const struct event *event)
{
    const struct iteration *iteration = &event->iteration;

    if (!is_measured(event) || iteration->series >= spread->results.count)
        return;
    struct result_spread *result = &spread->results.items[iteration->series];
    size_t slice = slice_of(&result->extent, iteration->start_ns);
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

static struct time_slices *slices_of(struct spread *spread, struct map *causes,
                                     const struct culprit *culprit)
{
    struct culprit_key key = cause_key_of(culprit, spread->names);
    struct time_slices *known = map_find(causes, &key);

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
    size_t slice = slice_of(&result->extent, outlier->start_ns);

    if (outlier->duration_ns <= result->threshold_ns)
        return;
    result->lost.values[slice] += (double)outlier->excess_ns;
    result->unexplained.values[slice] += (double)outlier->unexplained_ns;
    vector_for_each (cause, &outlier->causes) {
        struct time_slices *slices = slices_of(all, &result->causes, &cause->culprit);

        if (slices)
            slices->values[slice] += (double)cause->ns;
        else
            all->error = -ENOMEM;
    }
}

void spread_free(struct spread *spread)
{
    vector_for_each (result, &spread->results)
        map_free(&result->causes);
    vector_free(&spread->results);
}
