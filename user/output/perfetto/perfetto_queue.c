#include "output/perfetto/perfetto_queue.h"

#include <errno.h>
#include <string.h>

/* Few enough to stay in the CPU's cache. */
#define MAX_WAITING (1U << 12)
/* A slice mostly belongs just before the few that it encloses. One that belongs further back is
 * left to a sort. */
#define MAX_STEPS 32

struct track_queue {
    VECTOR(struct waiting) slices;
    bool unsorted;
};

/* Of two with the same extent, the one that came later encloses the other. */
static int by_start(const void *first, const void *second)
{
    const struct waiting *a = first;
    const struct waiting *b = second;

    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns)
                                             ?: COMPARE(b->arrival, a->arrival);
}

static bool encloses_or_precedes(uint64_t start_ns, uint64_t end_ns, const struct waiting *other)
{
    return start_ns < other->start_ns || (start_ns == other->start_ns && end_ns >= other->end_ns);
}

/* Puts every slice that came before `arrival`, and with them all that start earlier. */
static int put_track(struct slice_queue *queue, struct track_key key, struct track_queue *track,
                     uint64_t arrival)
{
    struct waiting *items = track->slices.items;
    size_t count = track->slices.count;

    if (track->unsorted)
        vector_sort(&track->slices, by_start);
    track->unsorted = false;
    while (count && items[count - 1].arrival >= arrival)
        count--;
    int error = count ? queue->put(queue->context, key, items, count) : 0;
    queue->count -= count;
    track->slices.count -= count;
    if (track->slices.count)
        memmove(items, items + count, track->slices.count * sizeof(*items));
    return error;
}

/* Tracks that are left empty go, so that short-lived threads take no room. */
static int put_older(struct slice_queue *queue, uint64_t arrival)
{
    struct map all = queue->by_track;
    struct track_queue *track = NULL;
    const void *key = NULL;
    int error = 0;

    queue->by_track = MAP_OF(struct track_key, struct track_queue);
    queue->latest = NULL;
    for (size_t cursor = 0; (track = map_next(&all, &cursor, &key));) {
        error = error ?: put_track(queue, *(const struct track_key *)key, track, arrival);
        struct track_queue *kept =
            !error && track->slices.count ? map_insert(&queue->by_track, key) : NULL;

        if (kept) {
            *kept = *track;
            continue;
        }
        error = error ?: track->slices.count ? -ENOMEM : 0;
        vector_free(&track->slices);
    }
    map_free(&all);
    return error;
}

int slice_queue_add(struct slice_queue *queue, struct track_key key, const struct event *event,
                    uint64_t start_ns, uint64_t end_ns)
{
    int error =
        queue->count < MAX_WAITING ? 0 : put_older(queue, queue->arrivals - MAX_WAITING / 4);

    if (!queue->by_track.key_size)
        queue->by_track = MAP_OF(struct track_key, struct track_queue);
    if (!queue->latest || !track_key_same(&key, &queue->latest_key)) {
        queue->latest_key = key;
        queue->latest = map_insert(&queue->by_track, &queue->latest_key);
    }
    struct track_queue *track = queue->latest;
    if (error || !track || vector_reserve(&track->slices, track->slices.count + 1))
        return error ?: -ENOMEM;

    const struct waiting *first = track->slices.items;
    struct waiting *place = &track->slices.items[track->slices.count++];
    for (int steps = 0;
         !track->unsorted && place > first && encloses_or_precedes(start_ns, end_ns, place - 1);
         place--) {
        place[0] = place[-1];
        track->unsorted = ++steps == MAX_STEPS;
    }
    place->start_ns = start_ns;
    place->end_ns = end_ns;
    place->arrival = queue->arrivals++;
    place->event = *event;
    queue->count++;
    return 0;
}

int slice_queue_finish(struct slice_queue *queue)
{
    return put_older(queue, UINT64_MAX);
}
