/* What a responder has said of its turns, and where they lie on the local clock. */
#pragma once

#include "explain/evidence.h"
#include "explain/history.h"

struct peer_view {
    VECTOR(struct iteration) turns; /* by series and index */
    struct sync progress;
    uint64_t shift_ns; /* local minus remote time */
    uint64_t shift_error_ns;
    uint64_t shift_time_ns;
    unsigned place; /* of the message's visits, from 1 */
    unsigned party_count;
    uint32_t tid;
    uint16_t cpu;
    bool shares_clock;
    bool has_shift;
    bool has_progress;
};

void peer_view_free(struct peer_view *peer);

/* Returns 1 if it had no room for the turn, or it came out of order. */
int peer_view_add_turn(struct peer_view *peer, const struct iteration *turn);
void peer_view_set_shift(struct peer_view *peer, const struct clock_offset *offset);
/* Drops the turns before this one. */
void peer_view_forget(struct peer_view *peer, uint32_t series, int64_t index);

/* Whether the peer has sent all that it has on this iteration. */
bool peer_view_covers(const struct peer_view *peer, const struct series *series,
                      const struct iteration *iteration);
/*
 * Sets its turn in the evidence, and gives the iteration on the peer's clock. Returns false if the
 * two clocks cannot be lined up. Call it in the order of the iterations.
 */
bool peer_view_join(struct peer_view *peer, struct evidence *evidence, struct window *window);
