#include "explain/baseline.h"

#include <errno.h>
#include <string.h>

#include "base/order.h"
#include "base/scale.h"

#define MAX_WORKS 64
/* Fewer references than this could all be outliers themselves. */
#define ENOUGH_REFERENCES 3

bool baseline_is_one_work(const struct culprit *a, const struct culprit *b)
{
    return a->name == b->name && a->detail == b->detail && a->kind == b->kind &&
           a->participant == b->participant && a->mechanism == b->mechanism;
}

static struct usual_work *find(const struct baseline *baseline, const struct culprit *culprit)
{
    vector_for_each (work, &baseline->works)
        if (baseline_is_one_work(&work->culprit, culprit))
            return work;
    return NULL;
}

void baseline_begin(struct baseline *baseline)
{
    size_t slot = baseline->references++ % BASELINE_WINDOW;

    for (size_t i = baseline->works.count; i-- > 0;) {
        struct usual_work *work = &baseline->works.items[i];

        work->present -= work->recent_ns[slot] != 0;
        work->recent_ns[slot] = 0;
        work->median_ns = 0;
        if (!work->present)
            *work = baseline->works.items[--baseline->works.count];
    }
}

static struct usual_work *make_place(struct baseline *baseline)
{
    struct usual_work *rarest = baseline->works.items;

    if (baseline->works.count < MAX_WORKS)
        return vector_reserve(&baseline->works, baseline->works.count + 1)
                   ? NULL
                   : &baseline->works.items[baseline->works.count++];
    vector_for_each (work, &baseline->works)
        if (work->present < rarest->present)
            rarest = work;
    return rarest;
}

int baseline_add(struct baseline *baseline, const struct culprit *culprit, uint64_t ns)
{
    struct usual_work *work = find(baseline, culprit);
    size_t slot = (baseline->references - 1) % BASELINE_WINDOW;

    if (!ns)
        return 0;
    if (!work) {
        work = make_place(baseline);
        if (!work)
            return -ENOMEM;
        *work = (struct usual_work){.culprit = *culprit};
        work->culprit.root = NULL;
    }
    work->present += !work->recent_ns[slot];
    work->recent_ns[slot] += ns;
    work->median_ns = 0;
    return 0;
}

uint64_t baseline_ns(const struct baseline *baseline, const struct culprit *culprit)
{
    struct usual_work *work = find(baseline, culprit);
    size_t middle = MIN(baseline->references, BASELINE_WINDOW) / 2;
    uint64_t sorted_ns[BASELINE_WINDOW];

    if (!work || work->present <= middle || baseline->references < ENOUGH_REFERENCES)
        return 0;
    if (!work->median_ns) {
        memcpy(sorted_ns, work->recent_ns, sizeof(sorted_ns));
        qsort(sorted_ns, BASELINE_WINDOW, sizeof(*sorted_ns), order_u64);
        work->median_ns = sorted_ns[BASELINE_WINDOW - 1 - middle];
    }
    return work->median_ns;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause *a = left;
    const struct cause *b = right;

    return COMPARE(b->ns, a->ns) ?: culprit_compare(&a->culprit, &b->culprit);
}

/* How far its recent times lie above its median, in all. */
static uint64_t skew_of(const struct usual_work *work, uint64_t median_ns)
{
    uint64_t ns = 0;

    for (size_t i = 0; median_ns && i < BASELINE_WINDOW; i++)
        ns += SATURATING_SUB(work->recent_ns[i], median_ns);
    return ns;
}

/* Takes `part` of `whole` from what is left, so that the last one gets all the rest. */
static uint64_t take_share(uint64_t *left_ns, uint64_t part, uint64_t *whole)
{
    uint64_t ns = scale(*left_ns, part, *whole);

    *left_ns -= ns;
    *whole -= part;
    return ns;
}

int baseline_split(const struct baseline *baseline, uint64_t median_ns, struct cause_list *parts)
{
    uint64_t usual_ns = 0;
    uint64_t skew_ns = 0;

    vector_for_each (work, &baseline->works) {
        usual_ns += baseline_ns(baseline, &work->culprit);
        skew_ns += skew_of(work, baseline_ns(baseline, &work->culprit));
    }
    /* The parts' medians may add up to less than that of the whole. Those that vary make it up. */
    uint64_t missing_ns = skew_ns ? SATURATING_SUB(median_ns, usual_ns) : 0;

    median_ns -= missing_ns;
    vector_for_each (work, &baseline->works) {
        uint64_t ns = baseline_ns(baseline, &work->culprit);
        const struct cause part = {work->culprit,
                                   .ns = take_share(&median_ns, ns, &usual_ns) +
                                         take_share(&missing_ns, skew_of(work, ns), &skew_ns)};

        if (part.ns && vector_push(parts, part))
            return -ENOMEM;
    }
    vector_sort(parts, largest_first);
    return 0;
}

void baseline_free(struct baseline *baseline)
{
    vector_free(&baseline->works);
}
