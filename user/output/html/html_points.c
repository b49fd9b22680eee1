#include "output/html/html_points.h"

#include <errno.h>
#include <string.h>

/* Past this many culprits a point shows no more causes, so that memory stays bounded. */
#define MAX_CULPRITS 50000

struct example_key {
    uint32_t series;
    int culprit;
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
    vector_free(&points->heap);
    map_free(&points->example_counts);
    culprit_index_free(&points->culprits);
    free(points);
}

static struct point point_of(struct html_points *points, const struct series *series,
                             const struct outlier *outlier)
{
    struct point point = {.iteration = outlier->iteration,
                          .start_ns = outlier->start_ns,
                          .duration_ns = outlier->duration_ns,
                          .excess_ns = outlier->excess_ns,
                          .unexplained_ns = outlier->unexplained_ns,
                          .series = series->id,
                          .incomplete = outlier->incomplete};

    vector_for_each (cause, &outlier->causes) {
        int number = points->culprits.list.count < MAX_CULPRITS
                         ? culprit_index_add(&points->culprits, &cause->culprit)
                         : culprit_index_find(&points->culprits, &cause->culprit);

        if (number < 0)
            break;
        point.culprits[point.cause_count] = number;
        point.cause_ns[point.cause_count] = cause->ns;
        if (++point.cause_count == POINT_CAUSES)
            break;
    }
    return point;
}

static void replace_least(struct point *heap, size_t count, const struct point *point)
{
    size_t at = 0;

    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        if (child + 1 < count && heap[child + 1].excess_ns < heap[child].excess_ns)
            child++;
        if (heap[child].excess_ns >= point->excess_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = *point;
}

static int keep_point(struct html_points *points, const struct point *point)
{
    size_t at = points->heap.count;

    if (at == points->point_limit) {
        if (point->excess_ns > points->heap.items[0].excess_ns)
            replace_least(points->heap.items, at, point);
        return 0;
    }
    if (vector_push(&points->heap, *point))
        return -ENOMEM;
    struct point *heap = points->heap.items;
    for (; at > 0 && heap[(at - 1) / 2].excess_ns > point->excess_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = *point;
    return 0;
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

static int keep_example(struct html_points *points, const struct point *point,
                        const struct outlier *outlier)
{
    bool explained = point->cause_count && point->cause_ns[0] >= point->unexplained_ns;
    struct example_key key = {point->series, explained ? point->culprits[0] : -1};
    uint32_t *count = map_insert(&points->example_counts, &key);

    if (!count)
        return -ENOMEM;
    if (*count >= points->example_quota || outlier_weight(outlier) > points->weight_limit / 10)
        return 0;
    struct example example = {.series = point->series, .ordinal = (*count)++};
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
    struct point point = point_of(points, series, outlier);

    if (keep_point(points, &point) ||
        (points->example_quota && keep_example(points, &point, outlier)))
        points->error = -ENOMEM;
}
