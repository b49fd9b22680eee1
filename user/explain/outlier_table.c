#include "explain/outlier_table.h"

#include <errno.h>

/* Marks count in buckets of twice the width, so only pairs of ours are exact. */
#define PAIR 2U

struct summing {
    struct outlier_table *table;
    const struct outlier_visitor *visitor;
    uint64_t threshold_ns;
};

void outlier_table_init(struct outlier_table *table, size_t top, struct names *names)
{
    *table = (struct outlier_table){.worst.top = top, .seen = MAP_OF(uint64_t, uint64_t)};
    cause_totals_init(&table->totals, names);
}

void outlier_table_free(struct outlier_table *table)
{
    candidates_free(&table->candidates);
    cause_totals_free(&table->totals);
    worst_outliers_free(&table->worst);
    map_free(&table->seen);
}

int outlier_table_add(struct outlier_table *table, const struct series *series,
                      struct outlier *outlier, const struct claims *claims)
{
    uint64_t *seen =
        map_insert(&table->seen, &(uint64_t){histogram_bucket_of(outlier->duration_ns) / PAIR});

    if (!seen)
        return -ENOMEM;
    ++*seen;
    table->longest_ns = MAX(table->longest_ns, outlier->duration_ns);
    int error = outlier->duration_ns > series->threshold_ns && !claims->are_inherited
                    ? cause_totals_note_times(&table->totals, outlier, series->median_ns)
                    : 0;

    error = error ?: candidates_add(&table->candidates, outlier, claims);
    return error ?: worst_outliers_add(&table->worst, outlier, claims);
}

static int sum_up(void *context, const struct outlier *outlier)
{
    const struct summing *summing = context;
    int error = cause_totals_add(&summing->table->totals, outlier);

    if (error || outlier->duration_ns <= summing->threshold_ns)
        return error;
    return summing->visitor->visit(summing->visitor->context, outlier);
}

int outlier_table_make_room(struct outlier_table *table, const struct series *series,
                            const struct outlier_visitor *visitor)
{
    struct summing summing = {table, visitor, series->threshold_ns};

    return candidates_take(&table->candidates, 0, candidates_middle_ns(&table->candidates),
                           series->median_ns, &(struct outlier_visitor){sum_up, &summing});
}

static void count_unseen(struct result *result, uint64_t count, uint64_t duration_ns)
{
    uint64_t excess_ns = SATURATING_SUB(duration_ns, result->series.median_ns);
    uint64_t room_ns = UINT64_MAX / 2 - MIN(result->excess_ns, UINT64_MAX / 2);
    uint64_t all_ns = (uint64_t)MIN((unsigned __int128)count * excess_ns, room_ns);

    if (!count)
        return;
    result->outlier_count += count;
    result->incomplete_count += count;
    result->unexplained_count += excess_ns ? count : 0;
    result->excess_ns += all_ns;
    result->unexplained_ns += all_ns;
    result->unexplained_worst_ns = MAX(result->unexplained_worst_ns, MIN(excess_ns, all_ns));
}

/* The histogram has every iteration, and so knows of slow ones whose records never came. */
static int add_unseen(struct outlier_table *table, struct result *result)
{
    const struct histogram *histogram = result->histogram;
    bool lacks_longest =
        histogram->count && histogram->max > MAX(table->longest_ns, result->series.threshold_ns);
    uint64_t top_pair = histogram_bucket_of(histogram->max) / PAIR;

    for (uint64_t pair = histogram_bucket_of(result->series.threshold_ns) / PAIR; pair <= top_pair;
         pair++) {
        const uint64_t *seen = map_find(&table->seen, &pair);
        uint64_t count = histogram->buckets[PAIR * pair] + histogram->buckets[PAIR * pair + 1];

        if (histogram_bucket_low(PAIR * pair) <= result->series.threshold_ns)
            continue;
        count = SATURATING_SUB(count, (seen ? *seen : 0) + (lacks_longest && pair == top_pair));
        count_unseen(result, count, MIN(histogram_bucket_low(PAIR * pair + 1), histogram->max));
    }
    if (!lacks_longest)
        return 0;
    count_unseen(result, 1, histogram->max);
    return worst_outliers_add(&table->worst,
                              &(struct outlier){.iteration = OUTLIER_UNKNOWN_ITERATION,
                                                .duration_ns = histogram->max,
                                                .incomplete = true},
                              &(struct claims){0});
}

int outlier_table_close(struct outlier_table *table, bool is_whole,
                        const struct outlier_visitor *visitor, struct result *result)
{
    struct series *series = &result->series;

    series->threshold_ns = cause_totals_cut(&table->totals, series->threshold_ns);
    struct summing summing = {table, visitor, series->threshold_ns};
    int error = candidates_take(&table->candidates, series->threshold_ns, UINT64_MAX,
                                series->median_ns, &(struct outlier_visitor){sum_up, &summing});

    error = error ?: cause_totals_close(&table->totals, result);
    if (!error && is_whole)
        error = add_unseen(table, result);
    return error ?: worst_outliers_close(&table->worst, result);
}
