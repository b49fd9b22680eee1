#include "explain/unfinished.h"

#include <errno.h>

#define MAX_UNFINISHED (1U << 17)
#define MAX_TIMELINES 1024

struct unfinished_key {
    uint64_t start_ns;
    uint32_t series;
    uint32_t tid;
};

void unfinished_init(struct unfinished *unfinished)
{
    unfinished->by_start = MAP_OF(struct unfinished_key, struct unfinished_outlier);
}

void unfinished_free(struct unfinished *unfinished)
{
    struct unfinished_outlier *entry = NULL;

    for (size_t cursor = 0; (entry = map_next(&unfinished->by_start, &cursor, NULL));)
        kept_outlier_free(&entry->kept);
    map_free(&unfinished->by_start);
}

void unfinished_supersede(struct unfinished *unfinished, const struct iteration *iteration)
{
    const struct unfinished_key key = {iteration->start_ns, iteration->series, iteration->tid};
    struct unfinished_outlier *entry =
        unfinished->by_start.count ? map_find(&unfinished->by_start, &key) : NULL;

    if (!entry)
        return;
    kept_outlier_free(&entry->kept);
    map_remove(&unfinished->by_start, &key);
}

int unfinished_add(struct unfinished *unfinished, uint32_t series, struct outlier *outlier,
                   const struct claims *claims)
{
    const struct unfinished_key key = {outlier->start_ns, series, outlier->tid};

    if (unfinished->by_start.count >= MAX_UNFINISHED)
        return -E2BIG;
    if (unfinished->by_start.count >= MAX_TIMELINES)
        vector_free(&outlier->timeline);
    struct unfinished_outlier *entry = map_insert(&unfinished->by_start, &key);
    if (!entry)
        return -ENOMEM;
    entry->series = series;
    return kept_outlier_init(&entry->kept, outlier, claims);
}

static int by_start(const void *left, const void *right)
{
    const struct unfinished_outlier *a = left;
    const struct unfinished_outlier *b = right;

    return COMPARE(a->kept.outlier.start_ns, b->kept.outlier.start_ns) ?: COMPARE(a->kept.outlier.tid, b->kept.outlier.tid) ?: COMPARE(a->series, b->series);
}

int unfinished_take(struct unfinished *unfinished, struct unfinished_list *list)
{
    const struct unfinished_outlier *entry = NULL;

    if (vector_reserve(list, unfinished->by_start.count))
        return -ENOMEM;
    for (size_t cursor = 0; (entry = map_next(&unfinished->by_start, &cursor, NULL));)
        list->items[list->count++] = *entry;
    map_free(&unfinished->by_start);
    vector_sort(list, by_start);
    return 0;
}
