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
    struct rhythm rhythm;
};

void ledger_init(struct ledger *ledger, size_t top, struct names *names)
{
    *ledger = (struct ledger){.totals = MAP_OF(struct culprit_key, struct running_total),
                              .top = top,
                              .others = names_intern(names, "(others)")};
}

static void kept_free(struct kept_outlier *kept)
{
    outlier_free(&kept->outlier);
    vector_free(&kept->claims.list);
}

void ledger_free(struct ledger *ledger)
{
    vector_for_each (kept, &ledger->worst)
        kept_free(kept);
    vector_free(&ledger->worst);
    map_free(&ledger->totals);
}

static struct running_total *add_cause(struct ledger *ledger, const struct cause *cause)
{
    struct culprit culprit = cause->culprit;
    struct culprit_key key = culprit_key_of(&culprit);

    if (ledger->totals.count >= MAX_TOTALS && !map_find(&ledger->totals, &key)) {
        culprit = (struct culprit){
            .name = ledger->others, .cpu = culprit.cpu, .kind = culprit.kind, .side = culprit.side};
        key = culprit_key_of(&culprit);
    }
    struct running_total *running = map_insert(&ledger->totals, &key);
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

static void add_unexplained(struct ledger *ledger, const struct outlier *outlier)
{
    ledger->unexplained_count += outlier->unexplained_ns > outlier->excess_ns / NOTABLE_PART;
    ledger->unexplained_worst_ns = MAX(ledger->unexplained_worst_ns, outlier->unexplained_ns);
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
static void sift(struct ledger *ledger, size_t place, const struct kept_outlier *kept)
{
    struct kept_outlier *heap = ledger->worst.items;

    for (; place > 0 && worst_first(kept, &heap[(place - 1) / 2]) > 0; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    for (size_t child = 0; (child = 2 * place + 1) < ledger->worst.count; place = child) {
        if (child + 1 < ledger->worst.count && worst_first(&heap[child + 1], &heap[child]) > 0)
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

static int keep(struct ledger *ledger, const struct outlier *outlier, const struct claims *claims,
                struct evidence *evidence)
{
    bool full = ledger->worst.count >= ledger->top;
    struct kept_outlier kept = {*outlier, *claims};

    if (full && (!ledger->top || worst_first(outlier, ledger->worst.items) >= 0))
        return 0;
    kept.outlier.causes = (struct cause_list){0};
    kept.claims.list = (struct claim_list){0};
    if (vector_reserve(&ledger->worst, ledger->worst.count + !full) ||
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
        kept_free(ledger->worst.items);
    sift(ledger, full ? 0 : ledger->worst.count++, &kept);
    return 0;
}

int ledger_add(struct ledger *ledger, const struct series *series, const struct outlier *outlier,
               const struct claims *claims, struct evidence *evidence)
{
    ledger->count++;
    ledger->incomplete_count += outlier->incomplete;
    ledger->duration_ns += outlier->duration_ns;
    add_unexplained(ledger, outlier);
    vector_for_each (cause, &outlier->causes) {
        struct running_total *running = add_cause(ledger, cause);

        if (!running)
            return -ENOMEM;
        rhythm_add(&running->rhythm, cause->start_ns, cause->start_ns + cause->ns,
                   series->median_ns);
    }
    return keep(ledger, outlier, claims, evidence);
}

/* With every outlier at hand, the totals are their exact sum. */
static int count_again(struct ledger *ledger, const struct result *result)
{
    struct running_total *running = NULL;

    for (size_t cursor = 0; (running = map_next(&ledger->totals, &cursor, NULL));)
        running->total = (struct cause_total){0};
    ledger->unexplained_count = ledger->unexplained_worst_ns = 0;
    vector_for_each (outlier, &result->outliers) {
        add_unexplained(ledger, outlier);
        vector_for_each (cause, &outlier->causes)
            if (!add_cause(ledger, cause))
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

static int list_totals(const struct ledger *ledger, struct result *result)
{
    const struct running_total *running = NULL;

    for (size_t cursor = 0; (running = map_next(&ledger->totals, &cursor, NULL));) {
        struct cause_total total = running->total;

        total.period_ns = rhythm_period_ns(&running->rhythm);
        total.burst_count = rhythm_burst_count(&running->rhythm, result->end_ns - result->start_ns);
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

int ledger_close(struct ledger *ledger, uint64_t median_ns, struct result *result)
{
    uint64_t gone = ledger->count - ledger->worst.count;
    uint64_t gone_ns = ledger->duration_ns;

    vector_sort(&ledger->worst, worst_first);
    vector_for_each (kept, &ledger->worst) {
        if (claims_settle(&kept->claims, median_ns, &kept->outlier) ||
            vector_push(&result->outliers, kept->outlier))
            return -ENOMEM;
        result->excess_ns += kept->outlier.excess_ns;
        gone_ns -= kept->outlier.duration_ns;
        kept->outlier = (struct outlier){0};
    }
    result->excess_ns += SATURATING_SUB(gone_ns, gone * median_ns);
    int error = (gone ? 0 : count_again(ledger, result)) ?: list_totals(ledger, result);
    balance(result);
    result->outlier_count = ledger->count;
    result->incomplete_count = ledger->incomplete_count;
    result->unexplained_count = ledger->unexplained_count;
    result->unexplained_worst_ns = MIN(ledger->unexplained_worst_ns, result->unexplained_ns);
    return error;
}
