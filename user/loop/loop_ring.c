#include "loop/loop_ring.h"

/* A record needs room for itself, for a loss before it and for the loss of loop_ring_flush. */
#define ROOM_NEEDED 3
#define PREFETCH_DISTANCE 2

static bool has_room(struct loop_ring *ring)
{
    if (likely(ring->written - ring->known_tail <= LOOP_RING_RECORDS - ROOM_NEEDED))
        return true;
    ring->known_tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
    return ring->written - ring->known_tail <= LOOP_RING_RECORDS - ROOM_NEEDED;
}

static void append(struct loop_ring *ring, const struct loop_record *record)
{
    ring->records[ring->written++ % LOOP_RING_RECORDS] = *record;
    atomic_store_explicit(&ring->head, ring->written, memory_order_release);
    /* Stores leave in order, so one that missed the cache would hold up the next post. */
    __builtin_prefetch(&ring->records[(ring->written + PREFETCH_DISTANCE) % LOOP_RING_RECORDS], 1);
}

void loop_ring_flush(struct loop_ring *ring)
{
    if (likely(!ring->loss.index) || ring->written - ring->known_tail == LOOP_RING_RECORDS)
        return;
    append(ring, &ring->loss);
    ring->loss.index = 0;
}

void loop_ring_push(struct loop_ring *ring, const struct loop_record *record)
{
    if (likely(has_room(ring))) {
        loop_ring_flush(ring);
        append(ring, record);
        return;
    }
    if (record->type == LOOP_PROGRESS)
        return;
    if (!ring->loss.index)
        ring->loss = (struct loop_record){.type = LOOP_LOSS, .start_ns = record->end_ns};
    ring->loss.index++;
    ring->loss.start_ns = MIN(ring->loss.start_ns, record->end_ns);
    ring->loss.end_ns = MAX(ring->loss.end_ns, record->end_ns);
}

uint32_t loop_ring_unread(const struct loop_ring *ring)
{
    return (uint32_t)(atomic_load_explicit(&ring->head, memory_order_acquire) -
                      atomic_load_explicit(&ring->tail, memory_order_relaxed));
}

const struct loop_record *loop_ring_at(const struct loop_ring *ring, uint32_t offset)
{
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

    return &ring->records[(tail + offset) % LOOP_RING_RECORDS];
}

void loop_ring_release(struct loop_ring *ring, uint32_t count)
{
    atomic_fetch_add_explicit(&ring->tail, count, memory_order_release);
}
