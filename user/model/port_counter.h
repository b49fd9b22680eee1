/* What the counters of an RDMA port mean, by their drivers' names. */
#pragma once

#include <stdbool.h>

#include "model/event.h"

#define PORT_COUNTER_LIMIT 32

/* Where a counter rises, seen from the message that had the trouble. */
enum counted_at {
    COUNTED_AT_EITHER_END,
    COUNTED_AT_SENDER,
    COUNTED_AT_RECEIVER,
    COUNTED_AT_SECOND_ARRIVAL, /* at a receiver that already had the message */
};

struct port_counter {
    const char *name;
    enum counter_role role;
    enum counted_at counted_at;
    bool is_standard; /* InfiniBand's own, and not a driver's */
};

/* The last has no name. */
extern const struct port_counter port_counters[];

enum counted_at port_counter_place(const char *name);
