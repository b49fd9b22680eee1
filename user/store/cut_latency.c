#include "store/cut_latency.h"

#include <errno.h>

#include "base/format.h"

#define MAX_CUT_SERIES 1024

struct cut_series {
    struct histogram histogram;
    uint64_t snapshot_ns;
    uint64_t end_ns;
    uint64_t estimated; /* iterations that a reference stood for */
};

static void add_copies(struct histogram *histogram, uint64_t ns, uint64_t copies)
{
    histogram->buckets[histogram_bucket_of(ns)] += copies;
    histogram->sum += ns * copies;
    histogram->sum_of_squares += (unsigned __int128)ns * ns * copies;
    histogram->count += copies;
}

static void add_iteration(struct cut_series *series, const struct iteration *iteration)
{
    uint64_t ns = iteration->end_ns - iteration->start_ns;

    if (iteration->index < 0 || iteration->end_ns <= MAX(series->snapshot_ns, iteration->start_ns))
        return;
    histogram_add(&series->histogram, ns);
    series->end_ns = MAX(series->end_ns, iteration->end_ns);
    if (iteration->flags & ITERATION_SLOW)
        return;
    uint64_t unrecorded = SATURATING_SUB((uint64_t)iteration->index + 1, series->histogram.count);
    add_copies(&series->histogram, ns, unrecorded);
    series->estimated += unrecorded;
}

static int take(struct cut_latency *cut, const struct event *event)
{
    struct cut_series **all = cut->series.items;
    size_t count = cut->series.count;

    if (event->type == EVENT_ITERATION && event->iteration.series < count) {
        add_iteration(all[event->iteration.series], &event->iteration);
    } else if (event->type == EVENT_LATENCY && event->latency.series < count) {
        *all[event->latency.series] =
            (struct cut_series){*event->latency.histogram, .snapshot_ns = event->latency.time_ns};
    } else if (event->type == EVENT_SERIES && event->series.id == count && count < MAX_CUT_SERIES) {
        struct cut_series *series = calloc(1, sizeof(*series));

        if (!series || vector_push(&cut->series, series)) {
            free(series);
            return -ENOMEM;
        }
    }
    return 0;
}

static int accept_event(void *context, const struct event *event)
{
    struct cut_latency *cut = context;
    int error = event->participant == PARTICIPANT_LOCAL ? take(cut, event) : 0;

    return error ? error : sink_send(&cut->onward->sink, event);
}

struct feed cut_latency_feed(struct cut_latency *cut)
{
    return (struct feed){{accept_event, cut}, cut->onward->names};
}

int cut_latency_send(const struct cut_latency *cut)
{
    uint64_t estimated = 0;
    int error = 0;

    for (uint32_t id = 0; id < cut->series.count && !error; id++) {
        const struct cut_series *series = cut->series.items[id];
        const struct event event = {.type = EVENT_LATENCY,
                                    .latency = {&series->histogram, series->end_ns, id}};

        estimated += series->estimated;
        if (series->end_ns)
            error = sink_send(&cut->onward->sink, &event);
    }
    if (error || !estimated)
        return error;
    return feed_note(cut->onward, PARTICIPANT_LOCAL,
                     "the latency of the last %s iterations below the threshold is estimated from "
                     "a sample",
                     format_count(estimated).text);
}

void cut_latency_free(struct cut_latency *cut)
{
    vector_for_each (series, &cut->series)
        free(*series);
    vector_free(&cut->series);
}
