/* One thread's nested spans, flattened: each instant belongs to the innermost event. */
#pragma once

#include "model/report.h"

/* A slice of a gap that nothing may be blamed for. */
#define KIND_UNKNOWN KIND_COUNT

struct slice {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t critical_ns;    /* how much of it delayed the iteration */
    const struct span *span; /* NULL for a stall, or an unknown cause */
    const struct span *wait; /* around an occupant; or the sleep around a root */
    uint8_t kind;
    bool traced; /* between tracepoints, and not the rest of a gap */
};

/* In time order, without overlaps. */
NAMED_VECTOR(slices, struct slice);

/* The entry of the timeline that a slice's span lies in. */
static inline const struct timeline_span *slice_entry(const struct slice *slice)
{
    return (const struct timeline_span *)slice->span;
}

/* The thread slept until a message came. That is no cause. */
static inline bool slice_awaits_message(const struct slice *slice)
{
    return slice->span && slice->kind == KIND_UNKNOWN;
}

/* Whether its span says what a sleep waited for. */
static inline bool slice_is_root(const struct slice *slice)
{
    return slice->span && (slice_entry(slice)->role == TIMELINE_ROOT ||
                           kind_info(slice->span->kind)->nesting == NESTING_ROOT);
}

/* By start; an enclosing span comes first. */
void timeline_sort(struct timeline *timeline);

/* Replaces `out`, which then points into the sorted timeline. Gaps and samples are left out. */
int slices_flatten(const struct timeline *timeline, unsigned participant, struct slices *out);
