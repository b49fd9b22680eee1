#include "output/html/html_points.h"

#include <errno.h>
#include <string.h>

/* So that memory stays bounded, further culprits lose their pid, and then are left out. */
#define MAX_WITH_PID 25000
#define MAX_CULPRITS 50000

struct example_key {
    struct culprit_key culprit; /* zeroed for the unexplained */
    uint64_t series;
};

size_t outlier_weight(const struct outlier *outlier)
{
    return 1 + outlier->causes.count + outlier->timeline.count + outlier->samples.count;
}

struct html_points *html_points_new(void)
{
    struct html_points *points = calloc(1, sizeof(*points));

    if (points) {
        points->example_counts = MAP_OF(struct example_key, uint32_t);
        points->culprits.by_pid = true;
        html_points_share(points, 1);
    }
    return points;
}

void html_points_share(struct html_points *points, size_t reports)
{
    points->point_limit = MAX(HTML_MAX_POINTS / reports, HTML_LEAST_SHARE);
    /* The other half is for the worst outliers, which the report itself keeps. */
    points->weight_limit = MAX(HTML_MAX_WEIGHT / reports, HTML_LEAST_SHARE) / 2;
    points->example_quota = (uint32_t)points->weight_limit;
}

void html_points_free(struct html_points *points)
{
    if (!points)
        return;
    vector_for_each (example, &points->examples)
        outlier_free(&example->outlier);
    vector_free(&points->examples);
    vector_for_each (point, &points->heap)
        free(point->causes);
    vector_free(&points->heap);
    map_free(&points->example_counts);
    culprit_index_free(&points->culprits);
    free(points);
}

struct point point_of(const struct outlier *outlier, uint32_t series)
{
    return (struct point){.iteration = outlier->iteration,
                          .start_ns = outlier->start_ns,
                          .duration_ns = outlier->duration_ns,
                          .excess_ns = outlier->excess_ns,
                          .unexplained_ns = outlier->unexplained_ns,
                          .label = outlier->label,
                          .series = series,
                          .tid = outlier->tid,
                          .state = outlier->state,
                          .incomplete = outlier->incomplete};
}

static int number_of(struct culprit_index *culprits, struct culprit culprit)
{
    int number = culprit_index_find(culprits, &culprit);

    if (number >= 0)
        return number;
    if (culprits->list.count >= MAX_WITH_PID)
        culprit.pid = 0;
    return culprits->list.count < MAX_CULPRITS ? culprit_index_add(culprits, &culprit)
                                               : culprit_index_find(culprits, &culprit);
}

static int copy_causes(struct html_points *points, struct point *point,
                       const struct cause_list *causes)
{
    if (!causes->count)
        return 0;
    point->causes = reallocarray(NULL, causes->count, sizeof(*point->causes));
    if (!point->causes)
        return -ENOMEM;
    vector_for_each (cause, causes) {
        int number = number_of(&points->culprits, cause->culprit);

        if (number >= 0)
            point->causes[point->cause_count++] = (struct point_cause){cause->ns, number};
    }
    return 0;
}

static void drop_least(struct html_points *points)
{
    struct point *heap = points->heap.items;
    size_t count = --points->heap.count;
    size_t at = 0;

    points->dropped_ns = heap[0].excess_ns;
    points->cause_count -= heap[0].cause_count;
    free(heap[0].causes);
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        if (child + 1 < count && heap[child + 1].excess_ns < heap[child].excess_ns)
            child++;
        if (heap[child].excess_ns >= heap[count].excess_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

static int keep_point(struct html_points *points, uint32_t series, const struct outlier *outlier)
{
    struct point point = point_of(outlier, series);
    size_t at = points->heap.count;

    if (points->dropped_ns && point.excess_ns <= points->dropped_ns)
        return 0;
    if (vector_push(&points->heap, point))
        return -ENOMEM;
    int error = copy_causes(points, &point, &outlier->causes);
    struct point *heap = points->heap.items;
    for (; at > 0 && heap[(at - 1) / 2].excess_ns > point.excess_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = point;
    points->cause_count += point.cause_count;
    while (points->heap.count > points->point_limit ||
           points->cause_count > CAUSES_A_POINT * points->point_limit)
        drop_least(points);
    return error;
}

static void thin_examples(struct html_points *points)
{
    size_t kept = 0;

    points->example_quota = points->example_quota * 3 / 4;
    vector_for_each (example, &points->examples) {
        if (example->ordinal < points->example_quota) {
            points->examples.items[kept++] = *example;
        } else {
            points->example_weight -= outlier_weight(&example->outlier);
            outlier_free(&example->outlier);
        }
    }
    points->examples.count = kept;
}

static int copy_outlier(struct outlier *copy, const struct outlier *outlier)
{
    int error = 0;

    *copy = *outlier;
    memset(&copy->causes, 0, sizeof(copy->causes));
    memset(&copy->timeline, 0, sizeof(copy->timeline));
    memset(&copy->samples, 0, sizeof(copy->samples));
    vector_for_each (cause, &outlier->causes)
        error |= vector_push(&copy->causes, *cause);
    vector_for_each (span, &outlier->timeline)
        error |= vector_push(&copy->timeline, *span);
    vector_for_each (sample, &outlier->samples)
        error |= vector_push(&copy->samples, *sample);
    return error;
}

static int keep_example(struct html_points *points, uint32_t series, const struct outlier *outlier)
{
    const struct cause *top = outlier->causes.items;
    struct example_key key = {.series = series};

    if (outlier->causes.count && top->ns >= outlier->unexplained_ns)
        key.culprit = culprit_key_of(&top->culprit);
    if (points->example_counts.count >= MAX_CULPRITS && !map_find(&points->example_counts, &key))
        return 0;
    uint32_t *count = map_insert(&points->example_counts, &key);

    if (!count)
        return -ENOMEM;
    if (*count >= points->example_quota || outlier_weight(outlier) > points->weight_limit / 10)
        return 0;
    struct example example = {.series = series, .ordinal = (*count)++};
    if (copy_outlier(&example.outlier, outlier) || vector_push(&points->examples, example)) {
        outlier_free(&example.outlier);
        return -ENOMEM;
    }
    points->example_weight += outlier_weight(outlier);
    while (points->example_weight > points->weight_limit)
        thin_examples(points);
    return 0;
}

void html_points_add(void *context, const struct series *series, const struct outlier *outlier)
{
    struct html_points *points = context;

    if (keep_point(points, series->id, outlier))
        points->error = -ENOMEM;
}

void html_points_add_timeline(void *context, const struct series *series,
                              const struct outlier *outlier)
{
    struct html_points *points = context;

    if (points->example_quota && keep_example(points, series->id, outlier))
        points->error = -ENOMEM;
}

static int points_in_order(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;

    return COMPARE(a->series, b->series) ?: COMPARE(b->excess_ns, a->excess_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

static int examples_in_order(const void *left, const void *right)
{
    const struct example *a = left;
    const struct example *b = right;

    return COMPARE(a->series, b->series) ?: COMPARE(a->ordinal, b->ordinal) ?: COMPARE(a->outlier.start_ns, b->outlier.start_ns);
}

void html_points_close(struct html_points *points)
{
    vector_sort(&points->heap, points_in_order);
    vector_sort(&points->examples, examples_in_order);
}
