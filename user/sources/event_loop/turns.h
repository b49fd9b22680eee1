/* Cuts the life of one thread into turns: from when a wait for work should have ended to the next.
 */
#pragma once

#include "sources/event_loop/work_waits.h"
#include "sources/series_table.h"

/* A call, with its site as that was then. */
struct held_call {
    struct wait_call call;
    struct wait_site site;
};

/* Zeroed is ready. */
struct turns {
    struct work_waits waits;
    VECTOR(struct held_call) held;  /* until it is clear which wait is for work */
    VECTOR(struct held_call) inner; /* the latest since the last wait for work */
    bool is_decided;
    bool serves_turn; /* the open turn began with a request from a client */
    bool has_ended;
    uint64_t open_ns; /* 0 while the thread waits for work */
    int64_t count;
    uint16_t cpu;
};

struct turn_hooks {
    const struct chosen_calls *chosen;
    /* The flags are 0, or those of an abandoned one. Returns 0 or a negative errno. */
    int (*on_turn)(void *context, const struct iteration *turn);
    void *context;
};

/* Takes the thread's calls in their order. These two return 0 or a negative errno. */
int turns_add(struct turns *turns, const struct wait_call *call, const struct turn_hooks *hooks);
/* Decides on the wait for work if the evidence is enough, or is all that there will be. */
int turns_decide(struct turns *turns, uint64_t now_ns, bool is_last,
                 const struct turn_hooks *hooks);
void turns_free(struct turns *turns);
