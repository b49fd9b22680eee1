/* The messages of a connected endpoint, one at a time. The calls are those of loop/engine.h. */
#pragma once

#include "base/clock.h"
#include "loop/engines/verbs/verbs_endpoint.h"

/* The longest silence before `on_silence` is asked, and between two such calls. */
#define VERBS_WATCH_PERIOD_NS (100 * NS_PER_MS)

struct verbs_traffic {
    struct verbs_endpoint *endpoint;
    /* Optional, and may make syscalls. What it returns ends the wait, unless that is 0. */
    int (*on_silence)(void *context);
    void *context;

    struct ibv_send_wr request;
    struct ibv_sge piece;
    /* For writes, the last byte of each message counts them. */
    volatile uint8_t *outgoing_mark;
    const volatile uint8_t *incoming_mark;
    uint64_t sent; /* of this size */
    uint64_t arrived;
    uint64_t posted; /* ever, and how many of those have left the send queue */
    uint64_t retired;
    uint64_t signal_mask;
    uint32_t arrival_bytes;
    int receives_owed;
    uint32_t empty_polls;
    uint64_t watch_ns;
};

/* Sizes must never shrink: a write's last byte has to land where none has before. */
int verbs_traffic_begin(struct verbs_traffic *traffic, const struct verbs_address *peer,
                        uint64_t message_bytes);
int verbs_traffic_post(struct verbs_traffic *traffic);
int verbs_traffic_shadow(struct verbs_traffic *traffic);
int verbs_traffic_poll(struct verbs_traffic *traffic);
int verbs_traffic_flood(struct verbs_traffic *traffic, uint64_t *delivered_bytes);
/* Outside the timed loop: posts with a completion, and waits until all that was posted is gone. */
int verbs_traffic_post_and_wait(struct verbs_traffic *traffic, uint64_t deadline_ns);
