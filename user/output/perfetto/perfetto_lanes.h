/*
 * The slices of a Perfetto track must nest, and pair up by their order. One that overlaps another
 * in part, or comes late, goes to a further track of the same name, which the viewer merges.
 */
#pragma once

#include "base/vector.h"
#include "output/perfetto/perfetto_packets.h"

#define LANE_DEPTH 8

struct lane {
    uint64_t id;
    uint64_t now_ns; /* of its last packet */
    uint64_t ends_ns[LANE_DEPTH];
    size_t depth;
};

struct lanes {
    struct perfetto_track track; /* each lane gives it an id */
    VECTOR(struct lane) list;
};

struct lane_writer {
    struct packet_stream *out;
    uint64_t last_id;
};

/* Writes one more track of this name, and returns its id. */
uint64_t lanes_describe(struct lane_writer *writer, const struct lanes *lanes);
/* Fewest lanes are used if slices come by start, an enclosing one first. Returns 0 or -ENOMEM. */
int lanes_put(struct lane_writer *writer, struct lanes *lanes, uint64_t start_ns, uint64_t end_ns,
              const struct perfetto_label *label);
/* Ends the open slices, and frees. */
void lanes_close(const struct lane_writer *writer, struct lanes *lanes);
