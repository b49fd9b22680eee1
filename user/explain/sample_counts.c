#include "explain/sample_counts.h"

#include <errno.h>

#include "base/text.h"

#define MAX_ADDRESSES 65536
#define MAX_ROWS 64

struct address {
    uint64_t ip;
    const char *symbol;
    const char *object;
};

struct sampled {
    struct sample first;
    uint64_t count;
};

void sample_counts_init(struct sample_counts *counts)
{
    *counts = (struct sample_counts){.by_address = MAP_OF(struct address, struct sampled)};
}

void sample_counts_free(struct sample_counts *counts)
{
    map_free(&counts->by_address);
}

int sample_counts_add(struct sample_counts *counts, const struct sample *sample)
{
    const struct address address = {sample->ip, sample->symbol, sample->object};

    counts->total++;
    if (counts->by_address.count >= MAX_ADDRESSES && !map_find(&counts->by_address, &address))
        return 0;
    struct sampled *sampled = map_insert(&counts->by_address, &address);
    if (!sampled)
        return -ENOMEM;
    if (!sampled->count++)
        sampled->first = *sample;
    return 0;
}

static int most_in_outliers_first(const void *left, const void *right)
{
    const struct sample_total *a = left;
    const struct sample_total *b = right;

    return COMPARE(b->in_outliers, a->in_outliers) ?: COMPARE(b->elsewhere, a->elsewhere) ?:
           COMPARE(a->sample.ip, b->sample.ip) ?:
           text_compare(a->sample.object, b->sample.object) ?:
           text_compare(a->sample.symbol, b->sample.symbol);
}

int sample_counts_compare(const struct sample_counts *in_outliers, const struct sample_counts *all,
                          struct result *result)
{
    const struct sampled *sampled = NULL;
    const void *address = NULL;

    result->samples_in_outliers = in_outliers->total;
    result->samples_elsewhere = SATURATING_SUB(all->total, in_outliers->total);
    for (size_t cursor = 0; (sampled = map_next(&all->by_address, &cursor, &address));) {
        const struct sampled *inside = map_find(&in_outliers->by_address, address);
        struct sample_total total = {sampled->first, inside ? inside->count : 0, 0};

        total.elsewhere = SATURATING_SUB(sampled->count, total.in_outliers);
        if (vector_push(&result->samples, total))
            return -ENOMEM;
        if (result->samples.count >= 2 * MAX_ROWS) {
            vector_sort(&result->samples, most_in_outliers_first);
            result->samples.count = MAX_ROWS;
        }
    }
    vector_sort(&result->samples, most_in_outliers_first);
    result->samples.count = MIN(result->samples.count, MAX_ROWS);
    return 0;
}
