#include "explain/cause_totals.h"

#include <errno.h>

#include "explain/duration_class.h"
#include "explain/recurrence.h"

#define MAX_CULPRITS 2048
/* Less than this part of an outlier is rounding, and does not count as an unexplained one. */
#define NOTABLE_PART 10

struct known_culprit {
    struct cause_total total; /* filled at the close */
    uint64_t worst_class;
    struct recurrence recurrence;
};

struct part_key {
    struct culprit_key culprit;
    uint64_t class;
};

struct class_total {
    uint64_t count;
    uint64_t shortest_ns;
    uint64_t longest_ns;
    uint64_t duration_ns;
    uint64_t excess_ns; /* against the median that each was added with */
    uint64_t claimed_ns;
    uint64_t incomplete_count;
    uint64_t unexplained_count;
    uint64_t unexplained_worst_ns;
};

void cause_totals_init(struct cause_totals *totals, struct names *names)
{
    *totals = (struct cause_totals){.culprits = MAP_OF(struct culprit_key, struct known_culprit),
                                    .classes = MAP_OF(uint64_t, struct class_total),
                                    .parts = MAP_OF(struct part_key, struct cause_total),
                                    .others = names_intern(names, "(others)"),
                                    .max_culprits = MAX_CULPRITS};
}

void cause_totals_free(struct cause_totals *totals)
{
    map_free(&totals->culprits);
    map_free(&totals->classes);
    map_free(&totals->parts);
}

/* A culprit without room becomes one of the others. */
static struct known_culprit *meet(struct cause_totals *totals, struct culprit *culprit)
{
    struct culprit_key key = culprit_key_of(culprit);

    if (totals->culprits.count >= totals->max_culprits && !map_find(&totals->culprits, &key)) {
        *culprit = (struct culprit){.name = totals->others,
                                    .cpu = culprit->cpu,
                                    .kind = culprit->kind,
                                    .participant = culprit->participant};
        key = culprit_key_of(culprit);
    }
    return map_insert(&totals->culprits, &key);
}

int cause_totals_note_times(struct cause_totals *totals, const struct outlier *outlier,
                            uint64_t median_ns)
{
    vector_for_each (cause, &outlier->causes) {
        struct culprit culprit = cause->culprit;
        struct known_culprit *known = meet(totals, &culprit);

        if (!known)
            return -ENOMEM;
        /* A tick inside another cause's outliers would take on their period. */
        if (cause->ns > outlier->excess_ns / NOTABLE_PART)
            recurrence_add(&known->recurrence, cause->start_ns, cause->start_ns + cause->ns,
                           median_ns);
    }
    return 0;
}

static void add_to_total(struct cause_total *total, const struct cause_total *part)
{
    total->several_pids |=
        part->several_pids || (total->count && total->culprit.pid != part->culprit.pid);
    total->count += part->count;
    total->ns += part->ns;
    if (part->worst_ns > total->worst_ns) {
        total->culprit = part->culprit;
        total->worst_ns = part->worst_ns;
        total->address = part->address;
        total->stack = part->stack;
    }
}

int cause_totals_add(struct cause_totals *totals, const struct outlier *outlier)
{
    uint64_t class = duration_class_of(outlier->duration_ns);
    struct class_total *sum = map_insert(&totals->classes, &class);

    if (!sum)
        return -ENOMEM;
    sum->shortest_ns =
        sum->count ? MIN(sum->shortest_ns, outlier->duration_ns) : outlier->duration_ns;
    sum->longest_ns = MAX(sum->longest_ns, outlier->duration_ns);
    sum->count++;
    sum->duration_ns += outlier->duration_ns;
    sum->excess_ns += outlier->excess_ns;
    sum->claimed_ns += outlier->excess_ns - outlier->unexplained_ns;
    sum->incomplete_count += outlier->incomplete;
    sum->unexplained_count += outlier->unexplained_ns > outlier->excess_ns / NOTABLE_PART;
    sum->unexplained_worst_ns = MAX(sum->unexplained_worst_ns, outlier->unexplained_ns);
    vector_for_each (cause, &outlier->causes) {
        struct cause_total one = {
            cause->culprit,       1, cause->ns, cause->ns, .address = cause->address,
            .stack = cause->stack};

        if (!meet(totals, &one.culprit))
            return -ENOMEM;
        struct cause_total *part =
            map_insert(&totals->parts, &(struct part_key){culprit_key_of(&one.culprit), class});
        if (!part)
            return -ENOMEM;
        add_to_total(part, &one);
    }
    return 0;
}

uint64_t cause_totals_cut(struct cause_totals *totals, uint64_t threshold_ns)
{
    uint64_t class = duration_class_of(threshold_ns);
    struct class_total *sum = map_find(&totals->classes, &class);
    const void *key = NULL;

    if (sum && sum->shortest_ns <= threshold_ns && sum->longest_ns > threshold_ns)
        threshold_ns = duration_class_top((unsigned)class);
    for (size_t cursor = 0; (sum = map_next(&totals->classes, &cursor, NULL));)
        if (sum->shortest_ns <= threshold_ns)
            *sum = (struct class_total){0};
    size_t cursor = 0;
    for (struct cause_total *part; (part = map_next(&totals->parts, &cursor, &key));) {
        sum = map_find(&totals->classes, &((const struct part_key *)key)->class);
        if (!sum->count)
            *part = (struct cause_total){0};
    }
    return threshold_ns;
}

static uint64_t excess_of(const struct class_total *sum, uint64_t median_ns)
{
    if (sum->shortest_ns >= median_ns)
        return sum->duration_ns - sum->count * median_ns;
    return sum->longest_ns <= median_ns ? 0 : sum->excess_ns;
}

/* Where the median has risen since, a class has less excess than its causes were given. */
static void add_parts(struct cause_totals *totals, const struct series *series)
{
    const void *key = NULL;
    size_t cursor = 0;

    for (struct cause_total *part; (part = map_next(&totals->parts, &cursor, &key));) {
        const struct part_key *of = key;
        const struct class_total *sum = map_find(&totals->classes, &of->class);
        struct known_culprit *known = map_find(&totals->culprits, &of->culprit);
        uint64_t excess_ns = excess_of(sum, series->median_ns);

        if (sum->claimed_ns > excess_ns)
            part->ns = (uint64_t)((unsigned __int128)part->ns * excess_ns / sum->claimed_ns);
        part->worst_ns =
            MIN(part->worst_ns, MIN(part->ns, SATURATING_SUB(sum->longest_ns, series->median_ns)));
        if (!part->ns)
            continue;
        /* The map's order differs in a replay, so a tie goes to the longer outlier. */
        if (part->worst_ns == known->total.worst_ns && of->class > known->worst_class)
            known->total.worst_ns = 0;
        if (part->worst_ns > known->total.worst_ns)
            known->worst_class = of->class;
        add_to_total(&known->total, part);
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct cause_total *a = left;
    const struct cause_total *b = right;

    return COMPARE(b->ns, a->ns) ?: culprit_compare(&a->culprit, &b->culprit);
}

int cause_totals_close(struct cause_totals *totals, struct result *result)
{
    const struct class_total *sum = NULL;
    const struct known_culprit *known = NULL;

    for (size_t cursor = 0; (sum = map_next(&totals->classes, &cursor, NULL));) {
        result->outlier_count += sum->count;
        result->incomplete_count += sum->incomplete_count;
        result->unexplained_count += sum->unexplained_count;
        result->unexplained_worst_ns = MAX(result->unexplained_worst_ns, sum->unexplained_worst_ns);
        result->excess_ns += excess_of(sum, result->series.median_ns);
    }
    add_parts(totals, &result->series);
    result->unexplained_ns = result->excess_ns;
    for (size_t cursor = 0; (known = map_next(&totals->culprits, &cursor, NULL));) {
        struct cause_total total = known->total;

        total.period_ns = recurrence_period_ns(&known->recurrence);
        total.burst_count =
            recurrence_burst_count(&known->recurrence, result->end_ns - result->start_ns);
        result->unexplained_ns -= MIN(total.ns, result->unexplained_ns);
        if (total.ns && vector_push(&result->causes, total))
            return -ENOMEM;
    }
    vector_sort(&result->causes, largest_first);
    result->unexplained_worst_ns = MIN(result->unexplained_worst_ns, result->unexplained_ns);
    return 0;
}
