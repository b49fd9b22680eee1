#include "explain/outlier_table.h"

#include <errno.h>
#include <string.h>

#include "explain/recurrence.h"
#include "explain/slices.h"

#define MAX_TOTALS 2048
#define MAX_TIMELINE 512
/* Less than this part of an outlier is rounding, and does not count as an unexplained one. */
#define NOTABLE_PART 10

struct running_total {
    struct cause_total total;
    struct recurrence recurrence;
};

void outlier_table_init(struct outlier_table *table, size_t top, struct names *names)
{
    *table = (struct outlier_table){.totals = MAP_OF(struct culprit_key, struct running_total),
                                    .top = top,
                                    .others = names_intern(names, "(others)")};
}

static void kept_free(struct kept_outlier *kept)
{
    outlier_free(&kept->outlier);
    vector_free(&kept->claims.list);
}

void outlier_table_free(struct outlier_table *table)
{
    vector_for_each (kept, &table->worst)
        kept_free(kept);
    vector_free(&table->worst);
    map_free(&table->totals);
}

static struct running_total *add_cause(struct outlier_table *table, const struct cause *cause)
{
    struct culprit culprit = cause->culprit;
    struct culprit_key key = culprit_key_of(&culprit);

    if (table->totals.count >= MAX_TOTALS && !map_find(&table->totals, &key)) {
        culprit = (struct culprit){.name = table->others,
                                   .cpu = culprit.cpu,
                                   .kind = culprit.kind,
                                   .participant = culprit.participant};
        key = culprit_key_of(&culprit);
    }
    struct running_total *running = map_insert(&table->totals, &key);
    if (!running)
        return NULL;
    struct cause_total *total = &running->total;
    total->count++;
    total->ns += cause->ns;
    if (cause->ns > total->worst_ns) {
        total->culprit = culprit;
        total->worst_ns = cause->ns;
        total->address = cause->address;
        total->stack = cause->stack;
    }
    return running;
}

static void add_unexplained(struct outlier_table *table, const struct outlier *outlier)
{
    table->unexplained_count += outlier->unexplained_ns > outlier->excess_ns / NOTABLE_PART;
    table->unexplained_worst_ns = MAX(table->unexplained_worst_ns, outlier->unexplained_ns);
}

/* Negative if `a` is the worse one. */
static int worst_first(const void *left, const void *right)
{
    const struct outlier *a = left;
    const struct outlier *b = right;

    return COMPARE(b->duration_ns, a->duration_ns) ?:
           COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->iteration, b->iteration);
}

/* Puts `kept` into the hole at `place`, and mends the heap. */
static void sift(struct outlier_table *table, size_t place, const struct kept_outlier *kept)
{
    struct kept_outlier *heap = table->worst.items;

    for (; place > 0 && worst_first(kept, &heap[(place - 1) / 2]) > 0; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    for (size_t child = 0; (child = 2 * place + 1) < table->worst.count; place = child) {
        if (child + 1 < table->worst.count && worst_first(&heap[child + 1], &heap[child]) > 0)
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

static int keep(struct outlier_table *table, const struct outlier *outlier,
                const struct claims *claims, struct evidence *evidence)
{
    bool full = table->worst.count >= table->top;
    struct kept_outlier kept = {*outlier, *claims};

    if (full && (!table->top || worst_first(outlier, table->worst.items) >= 0))
        return 0;
    kept.outlier.causes = (struct cause_list){0};
    kept.claims.list = (struct claim_list){0};
    if (vector_reserve(&table->worst, table->worst.count + !full) ||
        vector_reserve(&kept.claims.list, claims->list.count))
        return -ENOMEM;
    vector_for_each (claim, &claims->list)
        kept.claims.list.items[kept.claims.list.count++] = *claim;
    shorten(&evidence->spans);
    kept.outlier.timeline = evidence->spans;
    kept.outlier.samples = evidence->samples;
    evidence->spans = (struct timeline){0};
    evidence->samples = (struct sample_list){0};
    if (full)
        kept_free(table->worst.items);
    sift(table, full ? 0 : table->worst.count++, &kept);
    return 0;
}

int outlier_table_add(struct outlier_table *table, const struct series *series,
                      const struct outlier *outlier, const struct claims *claims,
                      struct evidence *evidence)
{
    table->count++;
    table->incomplete_count += outlier->incomplete;
    table->duration_ns += outlier->duration_ns;
    add_unexplained(table, outlier);
    vector_for_each (cause, &outlier->causes) {
        struct running_total *running = add_cause(table, cause);

        if (!running)
            return -ENOMEM;
        recurrence_add(&running->recurrence, cause->start_ns, cause->start_ns + cause->ns,
                       series->median_ns);
    }
    return keep(table, outlier, claims, evidence);
}

/* With every outlier at hand, the totals are their exact sum. */
static int count_again(struct outlier_table *table, const struct result *result)
{
    struct running_total *running = NULL;

    for (size_t cursor = 0; (running = map_next(&table->totals, &cursor, NULL));)
        running->total = (struct cause_total){0};
    table->unexplained_count = table->unexplained_worst_ns = 0;
    vector_for_each (outlier, &result->outliers) {
        add_unexplained(table, outlier);
        vector_for_each (cause, &outlier->causes)
            if (!add_cause(table, cause))
                return -ENOMEM;
    }
    return 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause_total *a = left;
    const struct cause_total *b = right;

    return COMPARE(b->ns, a->ns) ?: culprit_compare(&a->culprit, &b->culprit);
}

static int list_totals(const struct outlier_table *table, struct result *result)
{
    const struct running_total *running = NULL;

    for (size_t cursor = 0; (running = map_next(&table->totals, &cursor, NULL));) {
        struct cause_total total = running->total;

        total.period_ns = recurrence_period_ns(&running->recurrence);
        total.burst_count =
            recurrence_burst_count(&running->recurrence, result->end_ns - result->start_ns);
        if (total.ns && vector_push(&result->causes, total))
            return -ENOMEM;
    }
    vector_sort(&result->causes, largest_first);
    return 0;
}

/* Outliers that are no longer at hand were settled against the median of their time. */
static void balance(struct result *result)
{
    unsigned __int128 claimed_ns = 0;

    vector_for_each (total, &result->causes)
        claimed_ns += total->ns;
    result->unexplained_ns = result->excess_ns;
    vector_for_each (total, &result->causes) {
        if (claimed_ns > result->excess_ns)
            total->ns = (uint64_t)((unsigned __int128)total->ns * result->excess_ns / claimed_ns);
        total->worst_ns = MIN(total->worst_ns, total->ns);
        result->unexplained_ns -= total->ns;
    }
}

int outlier_table_close(struct outlier_table *table, uint64_t median_ns, struct result *result)
{
    uint64_t gone = table->count - table->worst.count;
    uint64_t gone_ns = table->duration_ns;

    vector_sort(&table->worst, worst_first);
    vector_for_each (kept, &table->worst) {
        if (claims_settle(&kept->claims, median_ns, &kept->outlier) ||
            vector_push(&result->outliers, kept->outlier))
            return -ENOMEM;
        result->excess_ns += kept->outlier.excess_ns;
        gone_ns -= kept->outlier.duration_ns;
        kept->outlier = (struct outlier){0};
    }
    result->excess_ns += SATURATING_SUB(gone_ns, gone * median_ns);
    int error = (gone ? 0 : count_again(table, result)) ?: list_totals(table, result);
    balance(result);
    result->outlier_count = table->count;
    result->incomplete_count = table->incomplete_count;
    result->unexplained_count = table->unexplained_count;
    result->unexplained_worst_ns = MIN(table->unexplained_worst_ns, result->unexplained_ns);
    return error;
}
