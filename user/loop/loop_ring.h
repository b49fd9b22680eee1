/*
 * Carries records from a timed loop to its collector: one writer, one reader, no lock and no
 * syscall. A full ring drops records and says so with a LOOP_LOSS. It holds no pointers, and
 * zeroed means empty, so it can live in shared memory.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define LOOP_RING_RECORDS 65536U

enum loop_record_type {
    LOOP_ITERATION,
    LOOP_GAP,
    LOOP_LOSS,     /* `index` records were dropped, which ended from start_ns to end_ns */
    LOOP_PROGRESS, /* a loop without iterations has reported everything up to end_ns */
    LOOP_TROUBLE,  /* `index` troubles of the counter_role in `flags`, from start_ns to end_ns */
    LOOP_ARRIVAL,  /* the device completed a message at start_ns, and the loop saw it at end_ns */
};

struct loop_record {
    int64_t index;
    uint64_t start_ns;
    uint64_t middle_ns;
    uint64_t end_ns;
    uint8_t type;
    uint8_t flags; /* enum iteration_flag */
    uint64_t backlog_ns : 48;
};

struct loop_ring {
    _Alignas(CACHE_LINE) _Atomic uint64_t head;
    _Alignas(CACHE_LINE) _Atomic uint64_t tail;
    /* The writer's own: it reads the lines above only when the ring looks full. */
    _Alignas(CACHE_LINE) uint64_t written;
    uint64_t known_tail;
    struct loop_record loss;
    _Alignas(CACHE_LINE) struct loop_record records[LOOP_RING_RECORDS];
};

void loop_ring_push(struct loop_ring *ring, const struct loop_record *record);
/* Publishes a loss that still waits for room. The writer calls it when it stops. */
void loop_ring_flush(struct loop_ring *ring);

/* The reader takes the number of unread records, reads each by its offset, and releases them. */
uint32_t loop_ring_unread(const struct loop_ring *ring);
const struct loop_record *loop_ring_at(const struct loop_ring *ring, uint32_t offset);
void loop_ring_release(struct loop_ring *ring, uint32_t count);
