#include "model/brief_outliers.h"

#include <errno.h>

#include "base/map.h"

/* A culprit and its stack, without padding. */
struct source_key {
    struct culprit_key culprit;
    const char *stack;
    const struct root *root;
    uint32_t pid;
    uint32_t tid;
    uint64_t cpu;
};

struct brief_cause {
    uint64_t start_ns;
    uint64_t ns;
    uint64_t traced_ns;
    uint64_t address;
    uint64_t source; /* its place in `sources` */
};

struct brief_outlier {
    uint64_t duration_ns;
    uint64_t start_ns;
    int64_t iteration;
    const char *label;
    uint32_t tid;
    uint16_t cause_count;
    uint8_t state;
    bool incomplete;
    struct brief_cause causes[];
};

struct outlier_key {
    uint64_t start_ns;
    uint64_t tid;
};

struct brief_outliers {
    size_t top;
    uint64_t least_ns; /* shorter ones cannot be among the worst */
    VECTOR(struct brief_outlier *) list;
    VECTOR(struct cause) sources;
    struct map places;  /* struct source_key to its place in `sources`, plus 1 */
    struct map samples; /* struct outlier_key to struct sample_list */
};

struct brief_outliers *brief_outliers_new(size_t top)
{
    struct brief_outliers *brief = calloc(1, sizeof(*brief));

    if (brief) {
        brief->top = top;
        brief->places = MAP_OF(struct source_key, size_t);
        brief->samples = MAP_OF(struct outlier_key, struct sample_list);
    }
    return brief;
}

static void discard(struct brief_outliers *brief, struct brief_outlier *outlier)
{
    const struct outlier_key key = {outlier->start_ns, outlier->tid};
    struct sample_list *samples = map_find(&brief->samples, &key);

    if (samples) {
        vector_free(samples);
        map_remove(&brief->samples, &key);
    }
    free(outlier);
}

void brief_outliers_free(struct brief_outliers *brief)
{
    struct sample_list *samples = NULL;

    if (!brief)
        return;
    vector_for_each (outlier, &brief->list)
        free(*outlier);
    for (size_t cursor = 0; (samples = map_next(&brief->samples, &cursor, NULL));)
        vector_free(samples);
    vector_free(&brief->list);
    vector_free(&brief->sources);
    map_free(&brief->places);
    map_free(&brief->samples);
    free(brief);
}

int brief_outliers_note_samples(struct brief_outliers *brief, const struct outlier *outlier)
{
    if (!outlier->samples.count || outlier->duration_ns < brief->least_ns)
        return 0;
    struct sample_list *samples =
        map_insert(&brief->samples, &(struct outlier_key){outlier->start_ns, outlier->tid});
    if (!samples || vector_reserve(samples, outlier->samples.count))
        return -ENOMEM;
    samples->count = 0;
    vector_for_each (sample, &outlier->samples)
        samples->items[samples->count++] = *sample;
    return 0;
}

/* The order of a result's own outliers. */
static int worst_first(const void *left, const void *right)
{
    const struct brief_outlier *a = *(const struct brief_outlier *const *)left;
    const struct brief_outlier *b = *(const struct brief_outlier *const *)right;

    return COMPARE(b->duration_ns, a->duration_ns) ?:
           COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->iteration, b->iteration);
}

static void keep_worst(struct brief_outliers *brief, size_t count)
{
    vector_sort(&brief->list, worst_first);
    while (brief->list.count > count) {
        brief->least_ns = brief->list.items[--brief->list.count]->duration_ns;
        discard(brief, brief->list.items[brief->list.count]);
    }
}

static int pack_cause(struct brief_outliers *brief, const struct cause *cause,
                      struct brief_cause *packed)
{
    const struct culprit *culprit = &cause->culprit;
    const struct source_key key = {culprit_key_of(culprit),
                                   cause->stack,
                                   culprit->root,
                                   culprit->pid,
                                   culprit->tid,
                                   culprit->cpu};
    size_t *place = map_insert(&brief->places, &key);

    if (!place || (!*place && vector_push(&brief->sources, *cause)))
        return -ENOMEM;
    *place = *place ?: brief->sources.count;
    *packed = (struct brief_cause){cause->start_ns, cause->ns, cause->traced_ns, cause->address,
                                   *place - 1};
    return 0;
}

int brief_outliers_add(struct brief_outliers *brief, const struct outlier *outlier)
{
    size_t count = MIN(outlier->causes.count, (size_t)UINT16_MAX);
    int error = 0;

    if (outlier->duration_ns < brief->least_ns)
        return 0;
    struct brief_outlier *packed = malloc(sizeof(*packed) + count * sizeof(*packed->causes));
    if (!packed)
        return -ENOMEM;
    *packed = (struct brief_outlier){outlier->duration_ns, outlier->start_ns,  outlier->iteration,
                                     outlier->label,       outlier->tid,       (uint16_t)count,
                                     outlier->state,       outlier->incomplete};
    for (size_t i = 0; i < count && !error; i++)
        error = pack_cause(brief, &outlier->causes.items[i], &packed->causes[i]);
    error = error ?: vector_push(&brief->list, packed);
    if (error)
        free(packed);
    else if (brief->list.count > brief->top + brief->top / 8)
        keep_worst(brief, brief->top);
    return error;
}

void brief_outliers_close(struct brief_outliers *brief, struct result *result)
{
    size_t kept = 0;

    if (!result->outliers.count)
        return;
    const struct outlier *last = &result->outliers.items[result->outliers.count - 1];
    const struct brief_outlier *last_in_full = &(struct brief_outlier){
        .duration_ns = last->duration_ns, .start_ns = last->start_ns, .iteration = last->iteration};

    vector_for_each (outlier, &brief->list) {
        if ((*outlier)->duration_ns > result->series.threshold_ns &&
            worst_first(outlier, &last_in_full) > 0)
            brief->list.items[kept++] = *outlier;
        else
            discard(brief, *outlier);
    }
    brief->list.count = kept;
    keep_worst(brief, SATURATING_SUB(brief->top, result->outliers.count));
    result->more_outliers = brief;
}

size_t outliers_listed(const struct result *result)
{
    return result->outliers.count + (result->more_outliers ? result->more_outliers->list.count : 0);
}

/* In a long run the median may have risen since the causes were settled: the last give way. */
static void unpack_causes(const struct brief_outliers *brief, const struct brief_outlier *packed,
                          struct outlier *outlier)
{
    outlier->unexplained_ns = outlier->excess_ns;
    for (size_t i = 0; i < packed->cause_count && outlier->unexplained_ns; i++) {
        const struct brief_cause *own = &packed->causes[i];
        struct cause *cause = &outlier->causes.items[outlier->causes.count++];

        *cause = brief->sources.items[own->source];
        cause->start_ns = own->start_ns;
        cause->ns = MIN(own->ns, outlier->unexplained_ns);
        cause->traced_ns = MIN(own->traced_ns, cause->ns);
        cause->address = own->address;
        outlier->unexplained_ns -= cause->ns;
    }
}

const struct outlier *outlier_reader_get(struct outlier_reader *reader, size_t rank)
{
    const struct result *result = reader->result;
    struct outlier *outlier = &reader->unpacked;

    if (rank < result->outliers.count)
        return &result->outliers.items[rank];
    const struct brief_outliers *brief = result->more_outliers;
    const struct brief_outlier *packed = brief->list.items[rank - result->outliers.count];
    const struct sample_list *samples =
        map_find(&brief->samples, &(struct outlier_key){packed->start_ns, packed->tid});

    *outlier = (struct outlier){
        .iteration = packed->iteration,
        .start_ns = packed->start_ns,
        .duration_ns = packed->duration_ns,
        .excess_ns = SATURATING_SUB(packed->duration_ns, result->series.median_ns),
        .label = packed->label,
        .tid = packed->tid,
        .state = packed->state,
        .incomplete = packed->incomplete,
        .causes = {outlier->causes.items, 0, outlier->causes.capacity},
        .samples = samples ? *samples : (struct sample_list){0},
    };
    if (vector_reserve(&outlier->causes, (size_t)packed->cause_count))
        return NULL;
    unpack_causes(brief, packed, outlier);
    return outlier;
}

void outlier_reader_free(struct outlier_reader *reader)
{
    vector_free(&reader->unpacked.causes);
}
