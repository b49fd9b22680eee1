#include "explain/worst_outliers.h"

#include <errno.h>

#include "explain/slices.h"

#define MAX_TIMELINE 512

/* Negative if `a` is the worse one. */
static int worst_first(const void *left, const void *right)
{
    const struct outlier *a = left;
    const struct outlier *b = right;

    return COMPARE(b->duration_ns, a->duration_ns) ?:
           COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->iteration, b->iteration);
}

/* Puts `kept` into the hole at `place`, and mends the heap. */
static void sift(struct worst_outliers *worst, size_t place, const struct kept_outlier *kept)
{
    struct kept_outlier *heap = worst->heap.items;

    for (; place > 0 && worst_first(kept, &heap[(place - 1) / 2]) > 0; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    for (size_t child = 0; (child = 2 * place + 1) < worst->heap.count; place = child) {
        if (child + 1 < worst->heap.count && worst_first(&heap[child + 1], &heap[child]) > 0)
            child++;
        if (worst_first(&heap[child], kept) <= 0)
            break;
        heap[place] = heap[child];
    }
    heap[place] = *kept;
}

static int longest_first(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;

    return COMPARE(b->end_ns - b->start_ns, a->end_ns - a->start_ns)
               ?: COMPARE(a->start_ns, b->start_ns);
}

static void shorten(struct timeline *timeline)
{
    if (timeline->count <= MAX_TIMELINE)
        return;
    vector_sort(timeline, longest_first);
    timeline->count = MAX_TIMELINE;
    timeline_sort(timeline);
    struct timeline_span *smaller = realloc(timeline->items, MAX_TIMELINE * sizeof(*smaller));
    if (smaller)
        *timeline = (struct timeline){smaller, MAX_TIMELINE, MAX_TIMELINE};
}

int kept_outlier_init(struct kept_outlier *kept, struct outlier *outlier,
                      const struct claims *claims)
{
    struct claim_list list = {0};

    if (vector_reserve(&list, claims->list.count))
        return -ENOMEM;
    vector_for_each (claim, &claims->list)
        list.items[list.count++] = *claim;
    shorten(&outlier->timeline);
    *kept = (struct kept_outlier){*outlier, *claims};
    kept->outlier.causes = (struct cause_list){0};
    kept->claims.list = list;
    outlier->timeline = (struct timeline){0};
    outlier->samples = (struct sample_list){0};
    return 0;
}

void kept_outlier_free(struct kept_outlier *kept)
{
    outlier_free(&kept->outlier);
    vector_free(&kept->claims.list);
}

int worst_outliers_add(struct worst_outliers *worst, struct outlier *outlier,
                       const struct claims *claims)
{
    bool full = worst->heap.count >= worst->top;
    struct kept_outlier kept;

    if (full && (!worst->top || worst_first(outlier, worst->heap.items) >= 0))
        return 0;
    if (vector_reserve(&worst->heap, worst->heap.count + !full) ||
        kept_outlier_init(&kept, outlier, claims))
        return -ENOMEM;
    if (full)
        kept_outlier_free(worst->heap.items);
    sift(worst, full ? 0 : worst->heap.count++, &kept);
    return 0;
}

int worst_outliers_close(struct worst_outliers *worst, struct result *result)
{
    vector_sort(&worst->heap, worst_first);
    vector_for_each (kept, &worst->heap) {
        if (kept->outlier.duration_ns <= result->series.threshold_ns)
            break;
        if (claims_settle(&kept->claims, result->series.median_ns, &kept->outlier) ||
            vector_push(&result->outliers, kept->outlier))
            return -ENOMEM;
        kept->outlier = (struct outlier){0};
        vector_free(&kept->claims.list);
    }
    return 0;
}

void worst_outliers_free(struct worst_outliers *worst)
{
    vector_for_each (kept, &worst->heap)
        kept_outlier_free(kept);
    vector_free(&worst->heap);
}
