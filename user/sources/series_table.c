#include "sources/series_table.h"

#include <errno.h>
#include <linux/types.h>

#include "base/clock.h"
#include "base/map.h"
#include "model/event_check.h"
#include "span_record.h"
#include "whylat/mark_layout.h"

#define FIXED_SERIES 1 /* room is kept for them */
#define SNAPSHOT_PERIOD_NS NS_PER_SECOND
/* A name gets its threshold after many iterations, or after a few and some time. */
#define MANY_ITERATIONS 1000
#define FEW_ITERATIONS 16
#define SETTLING_NS (200 * NS_PER_MS)
/* A thread can be preempted between reading the clock and saying that a span is open. */
#define OPEN_MARGIN_NS (200 * NS_PER_MS)
/* So many of a name's first iterations are sent from a tenth of always_sent_ns on. */
#define EARLY_ITERATIONS 10000
#define EARLY_PART 10
/* A threshold that falls by more than this is a new phase of the program, and not a drift. */
#define NEW_PHASE_FACTOR 4
#define RAISED_MEMORY_NS (10 * NS_PER_SECOND)
/* A shorter iteration holds no sleep that is followed, and is over before it can be sampled. */
#define LEAST_OVERDUE_NS (20 * NS_PER_US)
#define FIRST_OVERDUE_NS (50 * NS_PER_US)
#define LONG_OPEN_NS NS_PER_MS
/* A paused guest can run on for this long before it gets the late tick that proves the stall. */
#define LATE_TICK_NS (20 * NS_PER_MS)

NAMED_VECTOR(iterations, struct iteration);

struct timed_name {
    struct series_table *table;
    struct histogram histogram;
    struct series series; /* open once it has a threshold */
    struct iterations offered;
    struct iterations under_way;
    uint64_t fixed_threshold_ns;
    uint64_t least_excess_ns;
    uint64_t median_ns; /* these two follow the histogram */
    uint64_t overdue_ns;
    uint64_t offer_above_ns;
    uint64_t unsent_below_ns; /* the highest that offer_above_ns has been */
    uint64_t sent_count;
    uint64_t abandoned_count;
    uint64_t first_seen_ns;
    uint64_t snapshot_count;
};

struct raised_key {
    uint64_t start_ns;
    uint32_t series;
    uint32_t tid;
};

struct series_table {
    struct series_table_options options;
    struct map by_name;
    struct map raised; /* open iterations that have been sent, and when each was last noted */
    VECTOR(struct timed_name *) names;
    uint32_t series_count;
    uint32_t withdrawn_count;
    bool snapshots_due;
    uint64_t snapshot_ns;
    uint64_t round_ns; /* the end of the previous round */
    uint64_t flushed_ns;
    uint64_t oldest_open_ns;
    uint64_t promised_ns; /* the last keep_from_ns that was sent */
    struct losses lost;
};

struct series_table *series_table_new(const struct series_table_options *options)
{
    struct series_table *table = calloc(1, sizeof(*table));

    if (!table)
        return NULL;
    table->options = *options;
    if (!options->max_series)
        table->options.max_series = MAX_SERIES - FIXED_SERIES;
    table->by_name = MAP_OF(const char *, struct timed_name *);
    table->raised = MAP_OF(struct raised_key, uint64_t);
    table->promised_ns = options->start_ns;
    table->round_ns = table->snapshot_ns = table->oldest_open_ns = clock_now_ns();
    return table;
}

void series_table_free(struct series_table *table)
{
    if (!table)
        return;
    vector_for_each (timed, &table->names) {
        vector_free(&(*timed)->offered);
        vector_free(&(*timed)->under_way);
        free(*timed);
    }
    vector_free(&table->names);
    map_free(&table->by_name);
    map_free(&table->raised);
    free(table);
}

const struct series_table_options *series_table_options(const struct series_table *table)
{
    return &table->options;
}

size_t series_table_count(const struct series_table *table)
{
    return table->series_count - table->withdrawn_count;
}

static struct timed_name *add_name(struct series_table *table, struct series series,
                                   uint64_t fixed_threshold_ns)
{
    struct timed_name *timed = calloc(1, sizeof(*timed));

    if (!timed || vector_push(&table->names, timed)) {
        free(timed);
        return NULL;
    }
    timed->table = table;
    timed->overdue_ns = MAX(FIRST_OVERDUE_NS, fixed_threshold_ns / 2);
    timed->series = series;
    timed->series.threshold_ns = 0;
    timed->series.shape = SHAPE_MARKED;
    timed->offer_above_ns = timed->fixed_threshold_ns = fixed_threshold_ns;
    return timed;
}

struct timed_name *series_table_find(struct series_table *table, const char *name, size_t length)
{
    struct names *names = table->options.feed.names;
    const char *key = names_intern_bytes(names, name, length) ?: names_intern(names, "(unnamed)");

    if (!map_find(&table->by_name, &key) && table->by_name.count + 1 >= table->options.max_series)
        key = names_intern(names, "(other names)");
    struct timed_name **slot = map_insert(&table->by_name, &key);
    if (slot && !*slot)
        *slot = add_name(table, (struct series){.name = key}, table->options.threshold_ns);
    return slot ? *slot : NULL;
}

static int update_series(struct timed_name *timed);

struct timed_name *series_table_add_fixed(struct series_table *table, const struct series *series)
{
    struct timed_name *timed = add_name(table, *series, series->threshold_ns);

    return timed && !update_series(timed) ? timed : NULL;
}

uint64_t timed_name_threshold_ns(const struct timed_name *timed)
{
    return timed->offer_above_ns;
}

struct histogram *timed_name_histogram(struct timed_name *timed)
{
    return &timed->histogram;
}

bool series_table_wants_histogram(const struct series_table *table, const struct timed_name *timed)
{
    return table->snapshots_due || !timed->series.threshold_ns;
}

static uint64_t duration_of(const struct iteration *iteration)
{
    return iteration->end_ns - iteration->start_ns;
}

static bool is_slow(const struct iteration *iteration, uint64_t threshold_ns)
{
    return duration_of(iteration) > threshold_ns &&
           !(iteration->usual_ns && iteration->flags & ITERATION_REFERENCE);
}

static int note_slow(const struct timed_name *timed, const struct iteration *iteration,
                     bool goes_on)
{
    struct slow_windows *slow = timed->table->options.slow;
    uint64_t least_ns = MAX(timed->offer_above_ns, goes_on ? LONG_OPEN_NS : LEAST_OVERDUE_NS);

    if (!slow || !iteration->tid || !is_slow(iteration, least_ns) ||
        timed->series.flags & (SERIES_INTERRUPTIONS | SERIES_SLEEPS))
        return 0;
    return vector_push(slow, (struct slow_window){iteration->start_ns, iteration->end_ns,
                                                  iteration->usual_ns ?: timed->median_ns,
                                                  iteration->usual_ns ?: timed->overdue_ns, timed,
                                                  iteration->tid, PARTICIPANT_LOCAL, goes_on});
}

int timed_name_offer(struct timed_name *timed, const struct iteration *iteration)
{
    return vector_push(&timed->offered, *iteration) ?: note_slow(timed, iteration, false);
}

void timed_name_loosen(struct timed_name *timed, uint64_t least_excess_ns)
{
    timed->least_excess_ns = least_excess_ns;
}

void series_table_watch(struct series_table *table, const struct timed_name *timed,
                        struct deadline deadline)
{
    deadline.overdue_ns = timed ? timed->overdue_ns : FIRST_OVERDUE_NS;
    deadline.look_period_ns =
        deadline.look_period_ns ?: MAX((timed ? timed->offer_above_ns : 0) / 4, 1);
    if (table->options.deadlines && deadline.tid)
        deadlines_set(table->options.deadlines, deadline, table->round_ns);
}

static bool can_hold_spans(const struct series_table *table, uint64_t start_ns)
{
    return start_ns >= SATURATING_SUB(table->round_ns, SERIES_LONGEST_HOLD_NS);
}

void series_table_note_open(struct series_table *table, uint64_t start_ns)
{
    if (can_hold_spans(table, start_ns))
        table->oldest_open_ns = MIN(table->oldest_open_ns, start_ns);
}

int timed_name_note_open(struct timed_name *timed, const struct iteration *iteration)
{
    series_table_note_open(timed->table, iteration->start_ns);
    return vector_push(&timed->under_way, *iteration) ?: note_slow(timed, iteration, true);
}

void timed_name_count_abandoned(struct timed_name *timed, uint64_t count)
{
    timed->abandoned_count += count;
}

void series_table_note_lost(struct series_table *table, enum loss_reason reason, uint64_t count)
{
    losses_add(&table->lost, reason, count);
}

/* Tukey's outer fence: work that merely varies stays below it. */
static uint64_t fence_of(const struct histogram *histogram)
{
    uint64_t upper = histogram_percentile(histogram, 75);

    return upper + 3 * (upper - histogram_percentile(histogram, 25));
}

uint64_t series_threshold_of(const struct histogram *histogram)
{
    uint64_t median = histogram_percentile(histogram, 50);
    uint64_t threshold = median + MAX(median, (uint64_t)WHYLAT_MIN_EXCESS_NS);

    return histogram->count < FEW_ITERATIONS ? threshold : MAX(threshold, fence_of(histogram));
}

/* Sampling starts below the threshold, or slow code at an iteration's start would be over by then.
 */
static void follow_histogram(struct timed_name *timed)
{
    uint64_t threshold_ns = timed->series.threshold_ns ?: timed->fixed_threshold_ns ?: UINT64_MAX;
    uint64_t overdue_ns = fence_of(&timed->histogram);

    timed->median_ns = histogram_percentile(&timed->histogram, 50);
    if (threshold_ns != UINT64_MAX)
        overdue_ns = CLAMP(overdue_ns, threshold_ns / 2, threshold_ns);
    timed->overdue_ns =
        MAX(overdue_ns, threshold_ns == UINT64_MAX ? FIRST_OVERDUE_NS : LEAST_OVERDUE_NS);
}

static int send_event(struct series_table *table, struct event event)
{
    return sink_send(&table->options.feed.sink, &event);
}

/* Whether an open iteration is to be sent before it ends. */
static bool hangs(const struct timed_name *timed, const struct iteration *open,
                  uint64_t threshold_ns)
{
    uint64_t raise_after_ns = timed->table->options.raise_after_ns;

    return raise_after_ns && duration_of(open) > MAX(raise_after_ns, threshold_ns);
}

static bool has_settled(struct timed_name *timed)
{
    uint64_t count = timed->histogram.count;
    uint64_t now_ns = timed->table->round_ns;

    timed->first_seen_ns = timed->first_seen_ns ?: now_ns;
    if (count >= MANY_ITERATIONS || timed->offered.count >= MANY_ITERATIONS)
        return true;
    if (!count && !timed->fixed_threshold_ns)
        return false;
    vector_for_each (open, &timed->under_way)
        if (hangs(timed, open, timed->fixed_threshold_ns ?: series_threshold_of(&timed->histogram)))
            return true;
    return (count >= FEW_ITERATIONS ||
            (count && (timed->fixed_threshold_ns || timed->least_excess_ns))) &&
           now_ns - timed->first_seen_ns >= SETTLING_NS;
}

/*
 * It falls no lower than the iterations that were never sent, unless the program has changed pace.
 * It ends a bucket of the marks, so that their histogram says exactly how many lie above it.
 */
static uint64_t choose_threshold(const struct timed_name *timed)
{
    uint64_t ideal_ns = MAX(series_threshold_of(&timed->histogram),
                            histogram_percentile(&timed->histogram, 50) + timed->least_excess_ns);

    if (ideal_ns >= timed->unsent_below_ns / NEW_PHASE_FACTOR)
        ideal_ns = MAX(ideal_ns, timed->unsent_below_ns);
    return MAX(ideal_ns, histogram_bucket_low((histogram_bucket_of(ideal_ns) | 1) + 1) - 1);
}

static void choose_what_to_offer(struct timed_name *timed)
{
    uint64_t always_ns = timed->table->options.always_sent_ns;
    uint64_t threshold_ns = timed->series.threshold_ns;

    if (timed->fixed_threshold_ns)
        return;
    always_ns =
        (timed->sent_count < EARLY_ITERATIONS ? always_ns / EARLY_PART : always_ns) ?: UINT64_MAX;
    /* Until there is a threshold, the source's own rule serves for all but a slow name. */
    if (!threshold_ns && series_threshold_of(&timed->histogram) <= always_ns)
        return;
    timed->offer_above_ns = MIN(threshold_ns ?: UINT64_MAX, always_ns);
    timed->unsent_below_ns = MAX(timed->unsent_below_ns, timed->offer_above_ns);
}

/* Small drifts are ignored, so that a steady program keeps one threshold. */
static int update_series(struct timed_name *timed)
{
    struct series *series = &timed->series;
    uint64_t threshold = timed->fixed_threshold_ns ?: choose_threshold(timed);
    uint64_t drift = MAX(threshold, series->threshold_ns) - MIN(threshold, series->threshold_ns);
    bool moves = drift > series->threshold_ns / 4;

    if (!moves && series->abandoned_count == timed->abandoned_count)
        return 0;
    if (!series->threshold_ns)
        series->id = timed->table->series_count++;
    series->threshold_ns = moves ? threshold : series->threshold_ns;
    series->median_ns = histogram_percentile(&timed->histogram, 50);
    series->abandoned_count = timed->abandoned_count;
    return send_event(timed->table, (struct event){.type = EVENT_SERIES, .series = *series});
}

static int send_snapshot(struct timed_name *timed)
{
    bool is_new = timed->histogram.count != timed->snapshot_count || !timed->series.threshold_ns;
    int error = is_new || timed->abandoned_count ? update_series(timed) : 0;
    struct latency_snapshot snapshot = {&timed->histogram, clock_now_ns(), timed->series.id};

    if (is_new)
        follow_histogram(timed);
    timed->snapshot_count = timed->histogram.count;
    return error || !is_new ? error
                            : send_event(timed->table, (struct event){.type = EVENT_LATENCY,
                                                                      .latency = snapshot});
}

static int send_iteration(struct timed_name *timed, struct iteration iteration)
{
    struct series_table *table = timed->table;

    if (is_slow(&iteration, timed->offer_above_ns))
        iteration.flags |= ITERATION_SLOW;
    iteration.middle_ns = iteration.start_ns;
    iteration.series = timed->series.id;
    if (!iteration.tid || iteration.start_ns < table->promised_ns) {
        /* Its spans are unknown or gone: it teaches nothing, and its verdict is incomplete. */
        struct loss unknown = {iteration.start_ns, iteration.end_ns, 0, LOSS_ITERATION_RECORDS};

        iteration.flags &= ~ITERATION_REFERENCE;
        int error =
            iteration.flags ? feed_loss(&table->options.feed, PARTICIPANT_LOCAL, unknown) : 0;
        if (error)
            return error;
    }
    if (!iteration.flags)
        return 0;
    timed->sent_count++;
    return send_event(table, (struct event){.type = EVENT_ITERATION, .iteration = iteration});
}

static bool awaits_late_tick(const struct timed_name *timed, const struct iteration *iteration)
{
    const struct series_table *table = timed->table;

    return is_slow(iteration, MAX(timed->offer_above_ns, (uint64_t)SHORTEST_STALL_NS)) &&
           iteration->end_ns + LATE_TICK_NS > table->flushed_ns &&
           iteration->end_ns <= clock_now_ns() && can_hold_spans(table, iteration->start_ns) &&
           !(timed->series.flags & SERIES_INTERRUPTIONS);
}

static int send_offered(struct timed_name *timed, bool is_last)
{
    size_t held = 0;
    int error = 0;

    vector_for_each (iteration, &timed->offered) {
        if (is_last || !awaits_late_tick(timed, iteration)) {
            error = error ?: send_iteration(timed, *iteration);
            continue;
        }
        series_table_note_open(timed->table, iteration->start_ns);
        timed->offered.items[held++] = *iteration;
    }
    timed->offered.count = held;
    if (held)
        vector_shrink(&timed->offered, held);
    else
        vector_free(&timed->offered);
    return error;
}

static int send_open(struct timed_name *timed, struct iteration open, bool is_last,
                     struct tid_list *tids)
{
    struct series_table *table = timed->table;

    if (!is_last) {
        if (!hangs(timed, &open, timed->series.threshold_ns))
            return 0;
        uint64_t *noted_ns = map_insert(
            &table->raised, &(struct raised_key){open.start_ns, timed->series.id, open.tid});
        if (!noted_ns)
            return -ENOMEM;
        bool was_raised = *noted_ns;
        *noted_ns = table->flushed_ns;
        if (was_raised)
            return 0;
    }
    open.flags = ITERATION_OPEN;
    if (tids && open.tid && vector_push(tids, open.tid))
        return -ENOMEM;
    return note_slow(timed, &open, false) ?: send_iteration(timed, open);
}

int timed_name_withdraw(struct timed_name *timed)
{
    vector_free(&timed->offered);
    vector_free(&timed->under_way);
    timed->histogram.count = timed->abandoned_count = 0;
    timed->series.flags |= SERIES_WITHDRAWN;
    timed->table->withdrawn_count += timed->series.threshold_ns != 0;
    return timed->series.threshold_ns
               ? send_event(timed->table,
                            (struct event){.type = EVENT_SERIES, .series = timed->series})
               : 0;
}

static int flush_name(struct timed_name *timed, bool is_last, struct tid_list *open_tids)
{
    bool is_open = timed->series.threshold_ns;
    int error = 0;

    if (!timed->histogram.count && !timed->offered.count && !timed->under_way.count &&
        !timed->abandoned_count)
        return 0;
    if (!is_open && !is_last && !has_settled(timed)) {
        vector_for_each (held, &timed->offered)
            series_table_note_open(timed->table, held->start_ns);
        choose_what_to_offer(timed);
        follow_histogram(timed);
        timed->under_way.count = 0;
        return 0;
    }
    if (!is_open || is_last || timed->table->snapshots_due ||
        timed->series.flags & SERIES_INTERRUPTIONS)
        error = send_snapshot(timed);
    choose_what_to_offer(timed);
    error = error ?: send_offered(timed, is_last);
    vector_for_each (open, &timed->under_way)
        error = error ?: send_open(timed, *open, is_last, open_tids);
    timed->under_way.count = 0;
    return error;
}

int series_table_flush(struct series_table *table, bool is_last, struct tid_list *open_tids)
{
    int error = 0;

    table->flushed_ns = table->flushed_ns > table->round_ns ? table->flushed_ns : clock_now_ns();
    /* The outliers that did come have all their spans, so these losses cover no time. */
    for (int reason = 0; reason < LOSS_REASON_COUNT && !error; reason++)
        if (table->lost.counts[reason])
            error = feed_loss(&table->options.feed, PARTICIPANT_LOCAL,
                              (struct loss){0, 0, table->lost.counts[reason], (uint8_t)reason});
    table->lost = (struct losses){0};
    for (size_t i = 0; i < table->names.count && !error; i++)
        error = flush_name(table->names.items[i], is_last, open_tids);
    return error;
}

static bool was_raised_long_ago(UNUSED const void *key, void *noted_ns, const void *now_ns)
{
    return *(const uint64_t *)now_ns - *(uint64_t *)noted_ns >= RAISED_MEMORY_NS;
}

int series_table_sync(struct series_table *table)
{
    table->promised_ns =
        MAX(table->promised_ns, SATURATING_SUB(table->oldest_open_ns, OPEN_MARGIN_NS));
    table->round_ns = table->oldest_open_ns = MAX(table->round_ns, table->flushed_ns);
    table->snapshots_due = table->round_ns - table->snapshot_ns >= SNAPSHOT_PERIOD_NS;
    if (table->snapshots_due) {
        table->snapshot_ns = table->round_ns;
        map_remove_if(&table->raised, was_raised_long_ago, &table->round_ns);
    }
    const struct sync sync = {.keep_from_ns = table->promised_ns, .next_index = INT64_MIN};

    return send_event(table, (struct event){.type = EVENT_SYNC, .sync = sync});
}
