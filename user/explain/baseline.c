#include "explain/baseline.h"

#include <errno.h>

#include "base/order.h"

#define MAX_WORKS 64
/* Fewer references than this could all be outliers themselves. */
#define ENOUGH_REFERENCES 3

/* Who set it off is left out: the waker of a routine wait may differ each time. */
static struct usual_work *find(const struct baseline *baseline, const struct culprit *culprit)
{
    vector_for_each (work, &baseline->works)
        if (work->culprit.name == culprit->name && work->culprit.detail == culprit->detail &&
            work->culprit.kind == culprit->kind &&
            work->culprit.participant == culprit->participant &&
            work->culprit.mechanism == culprit->mechanism)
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
    }
    work->present += !work->recent_ns[slot];
    work->recent_ns[slot] += ns;
    return 0;
}

uint64_t baseline_ns(const struct baseline *baseline, const struct culprit *culprit)
{
    const struct usual_work *work = find(baseline, culprit);
    size_t middle = MIN(baseline->references, BASELINE_WINDOW) / 2;

    if (!work || work->present <= middle || baseline->references < ENOUGH_REFERENCES)
        return 0;
    struct usual_work sorted = *work;
    qsort(sorted.recent_ns, BASELINE_WINDOW, sizeof(sorted.recent_ns[0]), order_u64);
    return sorted.recent_ns[BASELINE_WINDOW - 1 - middle];
}

void baseline_free(struct baseline *baseline)
{
    vector_free(&baseline->works);
}
