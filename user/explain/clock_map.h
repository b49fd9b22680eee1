/* The peer's clock against the local one, all through a run in which the two drift apart. */
#pragma once

#include "base/vector.h"
#include "model/event.h"

#define CLOCK_MAP_UNPAIRED 8192

struct clock_anchor {
    uint64_t remote_ns;
    int64_t offset_ns; /* local minus remote */
    uint64_t error_ns;
};

/* Zeroed means empty. */
struct clock_map {
    VECTOR(struct clock_anchor) anchors; /* by time */
    struct iteration unpaired[ROLE_COUNT][CLOCK_MAP_UNPAIRED];
    uint64_t latest_local_ns;
    bool shared;
};

/* Takes the whole stream. Returns 0 or -ENOMEM. */
int clock_map_add(struct clock_map *map, const struct event *event);
/* After the last event: lets exact anchors stand in for their rougher neighbours. */
void clock_map_settle(struct clock_map *map);
bool clock_map_is_known(const struct clock_map *map);
/* Between two anchors it changes evenly, so it keeps the order of the peer's instants. */
uint64_t clock_map_local_ns(const struct clock_map *map, uint64_t remote_ns);
void clock_map_free(struct clock_map *map);
