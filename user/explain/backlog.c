#include "explain/backlog.h"

#include "base/scale.h"

/* A backlog that lasts would otherwise collect every cause of the run. */
#define MOST_INHERITED 16

static int add_claim(struct claim_list *list, const struct cause *cause)
{
    vector_for_each (claim, list) {
        if (culprit_same(&claim->cause.culprit, &cause->culprit)) {
            claim->cause.ns += cause->ns;
            claim->cause.traced_ns += cause->traced_ns;
            return 0;
        }
    }
    return vector_push(list, (struct claim){.cause = *cause});
}

static int extend(const struct backlog *backlog, uint64_t backlog_ns, struct claims *claims,
                  struct outlier *outlier)
{
    bool is_known = backlog->iteration == outlier->iteration - 1 && backlog->excess_ns;
    size_t count = is_known ? MIN(backlog->causes.count, MOST_INHERITED) : 0;
    int error = 0;

    outlier->start_ns -= backlog_ns;
    outlier->duration_ns += backlog_ns;
    outlier->label = "queued behind the message before it";
    outlier->incomplete |= is_known && backlog->incomplete;
    claims->list.count = 0;
    claims->rest = (struct cause){0};
    for (size_t i = 0; i < count && !error; i++) {
        struct cause cause = backlog->causes.items[i];

        cause.start_ns = outlier->start_ns;
        cause_reduce(&cause,
                     scale(cause.ns, MIN(backlog_ns, backlog->excess_ns), backlog->excess_ns));
        error = add_claim(&claims->list, &cause);
    }
    vector_for_each (cause, &outlier->causes)
        error = error ?: add_claim(&claims->list, cause);
    return error ?: claims_settle(claims, claims->median_ns, outlier);
}

int backlog_inherit(struct backlog *backlog, uint64_t backlog_ns, struct claims *claims,
                    struct outlier *outlier)
{
    int error = backlog_ns ? extend(backlog, backlog_ns, claims, outlier) : 0;

    claims->are_inherited = backlog_ns;
    backlog->causes.count = 0;
    backlog->excess_ns = outlier->excess_ns;
    backlog->iteration = outlier->iteration;
    backlog->incomplete = outlier->incomplete;
    vector_for_each (cause, &outlier->causes)
        error = error ?: vector_push(&backlog->causes, *cause);
    return error;
}
