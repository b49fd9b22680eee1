#include "explain/slices.h"

#include <errno.h>

#include "base/text.h"

/* Real events nest about five deep; more can only come from a damaged stream. */
#define MAX_DEPTH 16
#define INSERTION_SORT_LIMIT 32

/* Of two with the same nesting, the later start is the inner one. */
static int level_of(const struct span *span)
{
    if (((const struct timeline_span *)span)->role == TIMELINE_ROOT)
        return NESTING_ROOT;
    if (span->kind == KIND_FABRIC) /* what hit the thread meanwhile delayed nothing */
        return NESTING_NMI + 1;
    return span->flags & SPAN_OCCUPANT ? NESTING_OCCUPANT : (int)kind_info(span->kind)->nesting;
}

static int by_start(const void *left, const void *right)
{
    const struct timeline_span *a = left;
    const struct timeline_span *b = right;

    return COMPARE(a->span.start_ns, b->span.start_ns) ?:
           COMPARE(b->span.end_ns, a->span.end_ns) ?: COMPARE(b->role == TIMELINE_GAP, a->role == TIMELINE_GAP) ?:
           COMPARE(level_of(&a->span), level_of(&b->span)) ?: COMPARE(a->participant, b->participant) ?:
           COMPARE(a->role, b->role) ?: text_compare(a->span.name, b->span.name);
}

void timeline_sort(struct timeline *timeline)
{
    if (timeline->count > INSERTION_SORT_LIMIT) {
        vector_sort(timeline, by_start);
        return;
    }
    for (size_t i = 1; i < timeline->count; i++) {
        struct timeline_span moved = timeline->items[i];
        size_t place = i;

        for (; place > 0 && by_start(&timeline->items[place - 1], &moved) > 0; place--)
            timeline->items[place] = timeline->items[place - 1];
        timeline->items[place] = moved;
    }
}

struct sweep {
    const struct span *open[MAX_DEPTH]; /* by start */
    size_t depth;
    uint64_t now_ns;
    struct slices *out;
};

/* Closes the spans that have ended, and returns a slice of the innermost of the rest. */
static struct slice innermost(struct sweep *sweep)
{
    struct slice slice = {.start_ns = sweep->now_ns, .traced = true};
    size_t kept = 0;

    for (size_t i = 0; i < sweep->depth; i++) {
        const struct span *span = sweep->open[i];

        if (span->end_ns <= sweep->now_ns)
            continue;
        sweep->open[kept++] = span;
        if (level_of(span) == NESTING_OFF_CPU &&
            (span->flags & SPAN_WAIT || span->kind == KIND_BLOCKED))
            slice.wait = span;
        if (!slice.span || level_of(span) >= level_of(slice.span))
            slice.span = span;
    }
    sweep->depth = kept;
    return slice;
}

static int sweep_to(struct sweep *sweep, uint64_t until_ns)
{
    for (struct slice slice; (slice = innermost(sweep)).span && sweep->now_ns < until_ns;) {
        slice.kind = slice_is_root(&slice) ? KIND_BLOCKED : slice.span->kind;
        sweep->now_ns = slice.end_ns = MIN(slice.span->end_ns, until_ns);
        if (vector_push(sweep->out, slice))
            return -ENOMEM;
    }
    sweep->now_ns = until_ns;
    return 0;
}

int slices_flatten(const struct timeline *timeline, unsigned participant, struct slices *out)
{
    struct sweep sweep = {.out = out};

    out->count = 0;
    vector_for_each (entry, timeline) {
        if (entry->participant != participant ||
            (entry->role != TIMELINE_OWN && entry->role != TIMELINE_ROOT) ||
            (entry->role == TIMELINE_OWN && entry->span.flags & (SPAN_SAMPLED | SPAN_COVER)))
            continue;
        if (sweep_to(&sweep, entry->span.start_ns))
            return -ENOMEM;
        if (sweep.depth < MAX_DEPTH)
            sweep.open[sweep.depth++] = &entry->span;
    }
    return sweep_to(&sweep, UINT64_MAX);
}
