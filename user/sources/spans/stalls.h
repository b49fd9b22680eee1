/* Finds the time around an interrupt in which the CPU did not run at all. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/span.h"

/* Handlers whose work does not grow with any load, so that they are never slow by themselves. */
enum bounded_handler {
    BOUNDED_NOT,
    BOUNDED_TICK,
    BOUNDED_RESCHEDULE,
    BOUNDED_BALANCING,
    BOUNDED_COUNT
};

struct handler_evidence {
    uint64_t due_ns;           /* of a tick that came late; else 0 */
    uint64_t stolen_ns;        /* by the hypervisor, inside the handler */
    uint64_t stolen_before_ns; /* and since the interrupt before it */
    bool in_user_mode;
    enum bounded_handler bounded;
};

/* Zeroed is ready. */
struct stall_finder {
    uint64_t usual_ns[BOUNDED_COUNT];
    unsigned seen[BOUNDED_COUNT];
};

/* Writes the times of up to two stalls, and returns how many. The handler may become shorter. */
size_t stalls_find(struct stall_finder *finder, const struct handler_evidence *evidence,
                   struct span *handler, struct span stalls[2]);
