#include "explain/claims.h"

#include <errno.h>

#include "base/scale.h"

/* What one interrupt can cost outside its tracepoints, in a nested virtual machine. */
#define MOST_INTERRUPT_NS 200000

void cause_reduce(struct cause *cause, uint64_t ns)
{
    if (ns >= cause->ns)
        return;
    cause->traced_ns = scale(cause->traced_ns, ns, cause->ns);
    cause->ns = ns;
}

int causes_largest_first(const void *left, const void *right)
{
    const struct cause *a = left;
    const struct cause *b = right;

    return COMPARE(b->ns, a->ns) ?: culprit_compare(&a->culprit, &b->culprit);
}

/* What was usual in a slow phase, such as a cold start, is a cause once the median has fallen. */
static struct cause cause_of(const struct claim *claim, uint64_t then_ns, uint64_t median_ns)
{
    struct cause cause = claim->cause;

    if (then_ns / 2 > median_ns) {
        uint64_t regained_ns = claim->usual_ns - scale(claim->usual_ns, median_ns, then_ns);

        cause.ns += regained_ns;
        cause.traced_ns += regained_ns;
    }
    return cause;
}

/* Returns what the claims leave of the excess. */
static uint64_t share_out(const struct claims *claims, uint64_t median_ns, struct outlier *outlier)
{
    const struct claim_list *list = &claims->list;
    uint64_t left_ns = outlier->excess_ns;
    uint64_t claimed_ns = 0;
    uint64_t hidden_ns = 0;

    vector_for_each (claim, list) {
        claimed_ns += cause_of(claim, claims->median_ns, median_ns).ns;
        hidden_ns += claim->hidden_ns;
    }
    /* A rest that is too large for the storms is all the program's own. */
    uint64_t spare_ns = SATURATING_SUB(left_ns, claimed_ns);
    spare_ns = spare_ns <= hidden_ns ? spare_ns : 0;
    vector_for_each (claim, list) {
        struct cause cause = cause_of(claim, claims->median_ns, median_ns);
        uint64_t whole_ns = cause.ns;

        /* Some of the time would have passed anyway. Nothing tells whose, so all give way. */
        if (claimed_ns > left_ns)
            cause_reduce(&cause, scale(cause.ns, left_ns, claimed_ns));
        cause.ns += scale(spare_ns, claim->hidden_ns, hidden_ns);
        claimed_ns -= whole_ns;
        left_ns -= cause.ns;
        if (cause.ns)
            outlier->causes.items[outlier->causes.count++] = cause;
    }
    return left_ns;
}

static uint64_t most_hidden_ns(const struct claim *claim)
{
    const struct culprit *culprit = &claim->cause.culprit;
    bool is_from_outside =
        (culprit->kind == KIND_IPI || culprit->kind == KIND_IRQ) && !culprit->self;

    return MAX(claim->hidden_ns, is_from_outside ? MOST_INTERRUPT_NS : 0);
}

int claims_settle(const struct claims *claims, uint64_t median_ns, struct outlier *outlier)
{
    struct cause rest = claims->rest;
    uint64_t least_ns = claims->least_rest_ns;

    outlier->excess_ns = SATURATING_SUB(outlier->duration_ns, median_ns);
    outlier->causes.count = 0;
    if (vector_reserve(&outlier->causes, claims->list.count + 1))
        return -ENOMEM;
    outlier->unexplained_ns = share_out(claims, median_ns, outlier);
    cause_reduce(&rest, outlier->unexplained_ns);
    /* Samples fall on the code that interrupts hit, and say nothing against those. */
    vector_for_each (claim, &claims->list)
        if (rest.culprit.sampled)
            least_ns = MAX(least_ns, most_hidden_ns(claim));
    if (rest.ns > least_ns) {
        outlier->causes.items[outlier->causes.count++] = rest;
        outlier->unexplained_ns -= rest.ns;
    }
    vector_sort(&outlier->causes, causes_largest_first);
    return 0;
}
