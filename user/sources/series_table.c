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

struct tally {
    struct histogram histogram;
    struct series series; /* open once it has a threshold */
    VECTOR(struct iteration) offered;
    uint64_t first_seen_ns;
    uint64_t snapshot_count;
};

struct series_table {
    struct series_table_options options;
    struct map by_name;
    VECTOR(struct tally *) tallies;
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
    table->by_name = MAP_OF(const char *, struct tally *);
    table->round_ns = table->snapshot_ns = table->oldest_open_ns = clock_now_ns();
    return table;
}

void series_table_free(struct series_table *table)
{
    if (!table)
        return;
    vector_for_each (tally, &table->tallies) {
        vector_free(&(*tally)->offered);
        free(*tally);
    }
    vector_free(&table->tallies);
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

struct tally *series_table_tally(struct series_table *table, const char *name, size_t length)
{
    struct names *names = table->options.feed.names;
    const char *key = names_intern_bytes(names, name, length) ?: names_intern(names, "(unnamed)");

    if (!map_find(&table->by_name, &key) && table->tallies.count + 1 >= table->options.max_series)
        key = names_intern(names, "(other names)");
    struct tally **slot = map_insert(&table->by_name, &key);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct tally *tally = calloc(1, sizeof(*tally));
    if (!tally || vector_push(&table->tallies, tally)) {
        free(tally);
        return NULL;
    }
    tally->series = (struct series){.name = key, .shape = SHAPE_MARKED};
    return *slot = tally;
}

uint64_t tally_threshold_ns(const struct tally *tally)
{
    return tally->series.threshold_ns;
}

struct histogram *tally_histogram(struct tally *tally)
{
    return &tally->histogram;
}

bool series_table_wants_histogram(const struct series_table *table, const struct tally *tally)
{
    return table->snapshots_due || !tally->series.threshold_ns;
}

int tally_offer(struct tally *tally, const struct iteration *iteration)
{
    return vector_push(&tally->offered, *iteration);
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

static bool has_settled(const struct series_table *table, struct tally *tally)
{
    uint64_t count = tally->histogram.count;

    if (!tally->first_seen_ns)
        tally->first_seen_ns = table->round_ns;
    if (count >= MANY_ITERATIONS || tally->offered.count >= MANY_ITERATIONS)
        return true;
    return (count >= FEW_ITERATIONS || table->options.threshold_ns) &&
           table->round_ns - tally->first_seen_ns >= SETTLING_NS;
}

/* Small drifts are ignored, so that a steady program keeps one threshold. */
static int update_series(struct series_table *table, struct tally *tally)
{
    struct series *series = &tally->series;
    uint64_t threshold = table->options.threshold_ns ?: series_threshold_of(&tally->histogram);
    uint64_t drift = MAX(threshold, series->threshold_ns) - MIN(threshold, series->threshold_ns);

    if (drift <= series->threshold_ns / 4)
        return 0;
    if (!series->threshold_ns)
        series->id = table->series_count++;
    series->threshold_ns = threshold;
    series->median_ns = histogram_percentile(&tally->histogram, 50);
    return send_event(table, (struct event){.type = EVENT_SERIES, .series = *series});
}

static int send_snapshot(struct series_table *table, struct tally *tally)
{
    struct latency_snapshot snapshot = {&tally->histogram, clock_now_ns(), tally->series.id};

    if (tally->histogram.count == tally->snapshot_count && tally->series.threshold_ns)
        return 0;
    tally->snapshot_count = tally->histogram.count;
    int error = update_series(table, tally);
    snapshot.series = tally->series.id;
    return error ?: send_event(table, (struct event){.type = EVENT_LATENCY, .latency = snapshot});
}

static int send_iteration(struct series_table *table, const struct tally *tally,
                          struct iteration iteration)
{
    if (iteration.end_ns - iteration.start_ns > tally->series.threshold_ns)
        iteration.flags |= ITERATION_SLOW;
    iteration.middle_ns = iteration.start_ns;
    iteration.series = tally->series.id;
    if (!iteration.tid || iteration.start_ns < table->promised_ns) {
        /* Its spans are unknown or gone: it teaches nothing, and its verdict is incomplete. */
        struct loss unknown = {iteration.start_ns, iteration.end_ns, 0};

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

static int flush_tally(struct series_table *table, struct tally *tally, bool is_last)
{
    bool is_open = tally->series.threshold_ns;
    int error = 0;

    if (!tally->histogram.count && !tally->offered.count)
        return 0;
    if (!is_open && !is_last && !has_settled(table, tally)) {
        vector_for_each (held, &tally->offered)
            series_table_note_open(table, held->start_ns);
        return 0;
    }
    if (!is_open || is_last || table->snapshots_due)
        error = send_snapshot(table, tally);
    for (size_t i = 0; i < tally->offered.count && !error; i++)
        error = send_iteration(table, tally, tally->offered.items[i]);
    vector_free(&tally->offered);
    return error;
}

static int flush(struct series_table *table, bool is_last)
{
    uint64_t now = clock_now_ns();
    struct loss loss = {table->round_ns, now, table->lost};
    int error =
        loss.count ? send_event(table, (struct event){.type = EVENT_LOSS, .loss = loss}) : 0;

    for (size_t i = 0; i < table->tallies.count && !error; i++)
        error = flush_tally(table, table->tallies.items[i], is_last);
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
