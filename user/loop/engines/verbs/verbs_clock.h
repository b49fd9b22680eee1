/* A device's completion timestamps. They tell a slow fabric from a late completion event. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

/* Zeroed means that the device has none. */
struct verbs_clock {
    struct ibv_cq_ex *cq;
    uint64_t khz;
    uint64_t mask;
    uint64_t stamp; /* of the last completion */
};

/* A completion queue with timestamps; NULL if the device has none. */
struct ibv_cq *verbs_clock_create_cq(struct verbs_clock *clock, struct ibv_context *context,
                                     int depth, struct ibv_comp_channel *channel, int vector);
/* As ibv_poll_cq for one completion, of which it gives what the loop reads. */
int verbs_clock_poll(struct verbs_clock *clock, bool is_datagram, struct ibv_wc *completion);
/* When the last completion was written, on our clock; 0 if unknown. */
uint64_t verbs_clock_completed_ns(const struct verbs_clock *clock);
