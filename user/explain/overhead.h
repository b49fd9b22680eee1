/*
 * Tracepoints see only the middle of an event: the VM exit, the entry code and the cold return lie
 * outside them. The loop's clock gaps show the whole, so they teach what the rest usually costs on
 * this host, and a gap is shared out by that.
 */
#pragma once

#include "base/clock.h"
#include "explain/slices.h"
#include "hidden_cost.h"

#define OVERHEAD_WINDOW 128

struct overhead_class {
    uint32_t recent_ns[OVERHEAD_WINDOW];
    uint64_t count;
    uint64_t counted; /* when the two figures were worked out */
    uint64_t typical_ns;
    uint64_t allowed_ns;
};

/* Of one host. Zeroed means that nothing has been learned. */
struct overheads {
    struct overhead_class by_kind[KIND_COUNT];
    struct overhead_class interrupts;
};

/* `traced` holds the slices inside the gap. */
void overheads_learn(struct overheads *overheads, const struct gap *gap,
                     const struct slices *traced);
/* Brings the figures up to date with what has been learned. */
void overheads_update(struct overheads *overheads);

/*
 * Replaces `out` by `traced` with the participant's gaps filled in: next to a traced event up to
 * its usual overhead, and beyond that with slices of the kind `rest`.
 */
int overheads_fill_gaps(const struct overheads *overheads, const struct timeline *timeline,
                        unsigned participant, const struct slices *traced, uint8_t rest,
                        struct slices *out);
