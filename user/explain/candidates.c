#include "explain/candidates.h"

#include <errno.h>
#include <string.h>

#include "explain/duration_class.h"

struct candidate {
    int64_t iteration;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t median_ns;
    const char *label;
    uint32_t tid;
    uint16_t claim_count;
    uint8_t state;
    bool incomplete;
    bool has_rest; /* as one more claim, with least_rest_ns as its whole_ns */
};

int candidates_add(struct candidates *candidates, const struct outlier *outlier,
                   const struct claims *claims)
{
    const struct candidate candidate = {
        outlier->iteration,  outlier->start_ns, outlier->duration_ns,         claims->median_ns,
        outlier->label,      outlier->tid,      (uint16_t)claims->list.count, outlier->state,
        outlier->incomplete, claims->rest.ns};
    struct claim_list *all = &candidates->claims;

    if (vector_reserve(all, all->count + claims->list.count + 1) ||
        vector_push(&candidates->list, candidate))
        return -ENOMEM;
    vector_for_each (claim, &claims->list)
        all->items[all->count++] = *claim;
    if (candidate.has_rest)
        all->items[all->count++] = (struct claim){claims->rest, .whole_ns = claims->least_rest_ns};
    return 0;
}

size_t candidates_size(const struct candidates *candidates)
{
    return candidates->list.count + candidates->claims.count;
}

uint64_t candidates_middle_ns(const struct candidates *candidates)
{
    uint32_t sizes[DURATION_CLASSES] = {0};
    size_t size = 0;

    vector_for_each (candidate, &candidates->list)
        sizes[duration_class_of(candidate->duration_ns)] +=
            1U + candidate->claim_count + candidate->has_rest;
    for (unsigned class = 0; class < DURATION_CLASSES; class ++) {
        size += sizes[class];
        if (2 * size >= candidates_size(candidates))
            return duration_class_top(class);
    }
    return UINT64_MAX;
}

static int visit(struct candidates *candidates, const struct candidate *candidate,
                 struct claim *first, uint64_t median_ns, const struct outlier_visitor *visitor)
{
    struct claims claims = {.list = {first, candidate->claim_count, 0},
                            .median_ns = candidate->median_ns};
    struct outlier *outlier = &candidates->settled;

    if (candidate->has_rest) {
        claims.rest = first[candidate->claim_count].cause;
        claims.least_rest_ns = first[candidate->claim_count].whole_ns;
    }
    *outlier = (struct outlier){.iteration = candidate->iteration,
                                .start_ns = candidate->start_ns,
                                .duration_ns = candidate->duration_ns,
                                .label = candidate->label,
                                .tid = candidate->tid,
                                .state = candidate->state,
                                .incomplete = candidate->incomplete,
                                .causes = outlier->causes};
    return claims_settle(&claims, median_ns, outlier) ?: visitor->visit(visitor->context, outlier);
}

int candidates_take(struct candidates *candidates, uint64_t above_ns, uint64_t up_to_ns,
                    uint64_t median_ns, const struct outlier_visitor *visitor)
{
    struct claim *claims = candidates->claims.items;
    size_t next_claim = 0;
    size_t kept = 0;
    int error = 0;

    candidates->claims.count = 0;
    vector_for_each (candidate, &candidates->list) {
        size_t count = (size_t)candidate->claim_count + candidate->has_rest;

        if (candidate->duration_ns <= above_ns || candidate->duration_ns > up_to_ns) {
            memmove(claims + candidates->claims.count, claims + next_claim,
                    count * sizeof(*claims));
            candidates->claims.count += count;
            candidates->list.items[kept++] = *candidate;
        } else if (visitor && !error) {
            error = visit(candidates, candidate, claims + next_claim, median_ns, visitor);
        }
        next_claim += count;
    }
    candidates->list.count = kept;
    return error;
}

void candidates_free(struct candidates *candidates)
{
    vector_free(&candidates->list);
    vector_free(&candidates->claims);
    vector_free(&candidates->settled.causes);
}
