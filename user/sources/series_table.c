#include "sources/series_table.h"

#include <errno.h>

#include "base/clock.h"
#include "base/map.h"
#include "whylat/mark_layout.h"

#define DEFAULT_MAX_SERIES 4096
#define SNAPSHOT_PERIOD_NS NS_PER_SECOND
/* A name gets its threshold after many iterations, or after a few and some time. */
#define MANY_ITERATIONS 1000
#define FEW_ITERATIONS 16
#define SETTLING_NS (200 * NS_PER_MS)
/* A thread can be preempted between reading the clock and saying that a span is open. */
#define OPEN_MARGIN_NS (200 * NS_PER_MS)

struct timed_name {
    struct histogram histogram;
    struct series series; /* open once it has a threshold */
    VECTOR(struct iteration) offered;
    uint64_t first_seen_ns;
    uint64_t snapshot_count;
};

struct series_table {
    struct series_table_options options;
    struct map by_name;
    VECTOR(struct timed_name *) names;
    uint32_t series_count;
    bool snapshots_due;
    uint64_t snapshot_ns;
    uint64_t round_ns; /* the end of the previous flush */
    uint64_t oldest_open_ns;
    uint64_t keep_from_ns;
    uint64_t promised_ns; /* the last keep_from_ns that was sent */
    uint64_t lost;
};

struct series_table *series_table_new(const struct series_table_options *options)
{
    struct series_table *table = calloc(1, sizeof(*table));

    if (!table)
        return NULL;
    table->options = *options;
    if (!options->max_series)
        table->options.max_series = DEFAULT_MAX_SERIES;
    table->by_name = MAP_OF(const char *, struct timed_name *);
    table->round_ns = table->snapshot_ns = table->oldest_open_ns = clock_now_ns();
    return table;
}

void series_table_free(struct series_table *table)
{
    if (!table)
        return;
    vector_for_each (timed, &table->names) {
        vector_free(&(*timed)->offered);
        free(*timed);
    }
    vector_free(&table->names);
    map_free(&table->by_name);
    free(table);
}

const struct series_table_options *series_table_options(const struct series_table *table)
{
    return &table->options;
}

size_t series_table_count(const struct series_table *table)
{
    return table->series_count;
}

struct timed_name *series_table_find(struct series_table *table, const char *name, size_t length)
{
    struct names *names = table->options.feed.names;
    const char *key = names_intern_bytes(names, name, length) ?: names_intern(names, "(unnamed)");

    if (!map_find(&table->by_name, &key) && table->names.count + 1 >= table->options.max_series)
        key = names_intern(names, "(other names)");
    struct timed_name **slot = map_insert(&table->by_name, &key);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct timed_name *timed = calloc(1, sizeof(*timed));
    if (!timed || vector_push(&table->names, timed)) {
        free(timed);
        return NULL;
    }
    timed->series = (struct series){.name = key, .shape = SHAPE_MARKED};
    return *slot = timed;
}

uint64_t timed_name_threshold_ns(const struct timed_name *timed)
{
    return timed->series.threshold_ns;
}

struct histogram *timed_name_histogram(struct timed_name *timed)
{
    return &timed->histogram;
}

bool series_table_wants_histogram(const struct series_table *table, const struct timed_name *timed)
{
    return table->snapshots_due || !timed->series.threshold_ns;
}

int timed_name_offer(struct timed_name *timed, const struct iteration *iteration)
{
    return vector_push(&timed->offered, *iteration);
}

void series_table_note_open(struct series_table *table, uint64_t start_ns)
{
    if (start_ns >= SATURATING_SUB(table->round_ns, SERIES_LONGEST_HOLD_NS))
        table->oldest_open_ns = MIN(table->oldest_open_ns, start_ns);
}

void series_table_note_lost(struct series_table *table, uint64_t count)
{
    table->lost += count;
}

/* Twice the median, or Tukey's outer fence where the program's own work varies more than that. */
uint64_t series_threshold_of(const struct histogram *histogram)
{
    uint64_t median = histogram_percentile(histogram, 50);
    uint64_t threshold = median + MAX(median, (uint64_t)WHYLAT_MIN_EXCESS_NS);

    if (histogram->count < FEW_ITERATIONS)
        return threshold;
    uint64_t upper = histogram_percentile(histogram, 75);
    return MAX(threshold, upper + 3 * (upper - histogram_percentile(histogram, 25)));
}

static int send_event(struct series_table *table, struct event event)
{
    return sink_send(&table->options.feed.sink, &event);
}

static bool has_settled(const struct series_table *table, struct timed_name *timed)
{
    uint64_t count = timed->histogram.count;

    if (!timed->first_seen_ns)
        timed->first_seen_ns = table->round_ns;
    if (count >= MANY_ITERATIONS || timed->offered.count >= MANY_ITERATIONS)
        return true;
    return (count >= FEW_ITERATIONS || table->options.threshold_ns) &&
           table->round_ns - timed->first_seen_ns >= SETTLING_NS;
}

/* Small drifts are ignored, so that a steady program keeps one threshold. */
static int update_series(struct series_table *table, struct timed_name *timed)
{
    struct series *series = &timed->series;
    uint64_t threshold = table->options.threshold_ns ?: series_threshold_of(&timed->histogram);
    uint64_t drift = MAX(threshold, series->threshold_ns) - MIN(threshold, series->threshold_ns);

    if (drift <= series->threshold_ns / 4)
        return 0;
    if (!series->threshold_ns)
        series->id = table->series_count++;
    series->threshold_ns = threshold;
    series->median_ns = histogram_percentile(&timed->histogram, 50);
    return send_event(table, (struct event){.type = EVENT_SERIES, .series = *series});
}

static int send_snapshot(struct series_table *table, struct timed_name *timed)
{
    struct latency_snapshot snapshot = {&timed->histogram, clock_now_ns(), timed->series.id};

    if (timed->histogram.count == timed->snapshot_count && timed->series.threshold_ns)
        return 0;
    timed->snapshot_count = timed->histogram.count;
    int error = update_series(table, timed);
    snapshot.series = timed->series.id;
    return error ?: send_event(table, (struct event){.type = EVENT_LATENCY, .latency = snapshot});
}

static int send_iteration(struct series_table *table, const struct timed_name *timed,
                          struct iteration iteration)
{
    if (iteration.end_ns - iteration.start_ns > timed->series.threshold_ns)
        iteration.flags |= ITERATION_SLOW;
    iteration.middle_ns = iteration.start_ns;
    iteration.series = timed->series.id;
    if (!iteration.tid || iteration.start_ns < table->promised_ns) {
        /* Its spans are unknown or gone: it teaches nothing, and its verdict is incomplete. */
        struct loss unknown = {iteration.start_ns, iteration.end_ns, 0, LOSS_ITERATION_RECORDS};

        iteration.flags &= ITERATION_SLOW;
        int error = iteration.flags
                        ? send_event(table, (struct event){.type = EVENT_LOSS, .loss = unknown})
                        : 0;
        if (error)
            return error;
    }
    if (!iteration.flags)
        return 0;
    return send_event(table, (struct event){.type = EVENT_ITERATION, .iteration = iteration});
}

static int flush_name(struct series_table *table, struct timed_name *timed, bool is_last)
{
    bool is_open = timed->series.threshold_ns;
    int error = 0;

    if (!timed->histogram.count && !timed->offered.count)
        return 0;
    if (!is_open && !is_last && !has_settled(table, timed)) {
        vector_for_each (held, &timed->offered)
            series_table_note_open(table, held->start_ns);
        return 0;
    }
    if (!is_open || is_last || table->snapshots_due)
        error = send_snapshot(table, timed);
    for (size_t i = 0; i < timed->offered.count && !error; i++)
        error = send_iteration(table, timed, timed->offered.items[i]);
    vector_free(&timed->offered);
    return error;
}

static int flush(struct series_table *table, bool is_last)
{
    uint64_t now = clock_now_ns();
    struct loss loss = {table->round_ns, now, table->lost, LOSS_ITERATION_RECORDS};
    int error =
        loss.count ? send_event(table, (struct event){.type = EVENT_LOSS, .loss = loss}) : 0;

    for (size_t i = 0; i < table->names.count && !error; i++)
        error = flush_name(table, table->names.items[i], is_last);
    table->keep_from_ns = SATURATING_SUB(table->oldest_open_ns, OPEN_MARGIN_NS);
    table->round_ns = table->oldest_open_ns = now;
    table->lost = 0;
    table->snapshots_due = now - table->snapshot_ns >= SNAPSHOT_PERIOD_NS;
    if (table->snapshots_due)
        table->snapshot_ns = now;
    return error;
}

int series_table_flush(struct series_table *table)
{
    return flush(table, false);
}

int series_table_finish(struct series_table *table)
{
    return flush(table, true);
}

int series_table_sync(struct series_table *table)
{
    table->promised_ns = MAX(table->promised_ns, table->keep_from_ns);
    struct sync sync = {.keep_from_ns = table->promised_ns, .next_index = INT64_MIN};

    return send_event(table, (struct event){.type = EVENT_SYNC, .sync = sync});
}
