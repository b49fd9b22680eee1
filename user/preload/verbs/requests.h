/*
 * Pairs each completion with its request, which keeps the program's own wr_id. Threads may post to
 * one queue pair and poll one completion queue at once. Nothing here takes a lock.
 */
#pragma once

#include <infiniband/verbs.h>

#include "preload/verbs/region.h"

/* The requests of one post call. */
struct batch {
    uint64_t start_ns;
    uint64_t first; /* positions; other threads' requests may lie between */
    uint64_t end;
    uint32_t count;
    uint32_t listed; /* the first so many have a position */
    uint32_t tid;
};

/* The only post since the last receive is the request that the next receive answers. */
struct turn {
    uint64_t start_ns;
    uint64_t posted_ns;
    uint32_t tid;
    uint32_t posts;
};

struct send_queue {
    struct verbs_queue *shared;
    struct verbs_tracks *tracks;
    const struct verbs_polls *polls;
    uint64_t head;
    uint64_t mask;
    struct turn turn;
    uint32_t tracks_offset;
    unsigned generation; /* 0 while it is not timed */
    bool signals_all;
};

/* One poll call. The fields of the completion queue are as they were before it. */
struct poll {
    uint64_t empty_ns;
    uint64_t earlier_ns;
    uint64_t end_ns;
    bool is_armed;
};

static inline bool queue_is_timed(const struct send_queue *queue)
{
    return ACQUIRE(queue->generation) == region_generation;
}

static inline struct batch batch_at(uint64_t start_ns)
{
    return (struct batch){.tid = own_tid(), .start_ns = start_ns};
}

/* Before the device can see the request, because another thread may take its completion at once. */
void queue_add(struct send_queue *queue, struct batch *batch, uint64_t wr_id,
               enum verbs_operation operation, unsigned send_flags);
/* After the post call, which has accepted the first `accepted` requests. */
void queue_end_batch(struct send_queue *queue, const struct batch *batch, uint32_t accepted);

/* The opcode counts only on success. */
void queue_complete(struct send_queue *queue, const struct poll *poll, uint64_t wr_id,
                    enum ibv_wc_status status, enum ibv_wc_opcode opcode);
void queue_receive(struct send_queue *queue, const struct poll *poll);
/* No completion will come for the requests so far. */
void queue_abandon(struct send_queue *queue);
