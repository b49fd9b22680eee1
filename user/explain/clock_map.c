#include "explain/clock_map.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"

/* Each stretch of this length keeps its most exact anchor. */
#define STRETCH_NS (100 * NS_PER_MS)
/* Two free-running clocks part by up to one part in this many. */
#define DRIFT_PART 10000

static int add_anchor(struct clock_map *map, struct clock_anchor anchor)
{
    size_t count = map->anchors.count;

    if (!count ||
        anchor.remote_ns / STRETCH_NS > map->anchors.items[count - 1].remote_ns / STRETCH_NS)
        return vector_push(&map->anchors, anchor);
    struct clock_anchor *last = &map->anchors.items[count - 1];
    if (anchor.remote_ns >= last->remote_ns && anchor.error_ns < last->error_ns)
        *last = anchor;
    return 0;
}

static uint64_t halfway(uint64_t from_ns, uint64_t to_ns)
{
    return from_ns + (to_ns - from_ns) / 2;
}

/* The peer saw the request about halfway through a short iteration. */
static int add_iteration(struct clock_map *map, unsigned participant,
                         const struct iteration *iteration)
{
    size_t slot = random_mix((uint64_t)iteration->index + iteration->series) % CLOCK_MAP_UNPAIRED;
    const struct iteration *local = &map->unpaired[ROLE_INITIATOR][slot];
    const struct iteration *remote = &map->unpaired[ROLE_RESPONDER][slot];

    if (participant == PARTICIPANT_LOCAL)
        map->latest_local_ns = iteration->end_ns;
    if (iteration->flags != ITERATION_REFERENCE)
        return 0;
    map->unpaired[participant][slot] = *iteration;
    if (local->flags != remote->flags || local->index != remote->index ||
        local->series != remote->series)
        return 0;
    uint64_t local_ns = halfway(local->start_ns, local->end_ns);
    return add_anchor(map, (struct clock_anchor){remote->middle_ns,
                                                 (int64_t)(local_ns - remote->middle_ns),
                                                 local_ns - local->start_ns});
}

/* A reading of the control channel carries no instant: it came just after the last iteration. */
static int add_reading(struct clock_map *map, const struct clock_offset *reading)
{
    uint64_t remote_ns = map->latest_local_ns - (uint64_t)reading->offset_ns;

    if (!map->latest_local_ns)
        remote_ns = 0;
    return add_anchor(map, (struct clock_anchor){remote_ns, reading->offset_ns, reading->error_ns});
}

int clock_map_add(struct clock_map *map, const struct event *event)
{
    if (event->type == EVENT_PARTICIPANT && event->participant == PARTICIPANT_PEER)
        map->shared = event->described.clock == PARTICIPANT_LOCAL;
    if (map->shared || event->participant > PARTICIPANT_PEER)
        return 0;
    if (event->type == EVENT_ITERATION)
        return add_iteration(map, event->participant, &event->iteration);
    return event->type == EVENT_CLOCK_OFFSET ? add_reading(map, &event->clock_offset) : 0;
}

static void learn_from(struct clock_anchor *anchor, const struct clock_anchor *neighbour,
                       uint64_t distance_ns)
{
    uint64_t drift_ns = distance_ns / DRIFT_PART;

    if (neighbour->error_ns < SATURATING_SUB(anchor->error_ns, drift_ns)) {
        anchor->offset_ns = neighbour->offset_ns;
        anchor->error_ns = neighbour->error_ns + drift_ns;
    }
}

void clock_map_settle(struct clock_map *map)
{
    struct clock_anchor *anchors = map->anchors.items;

    for (size_t i = 1; i < map->anchors.count; i++)
        learn_from(&anchors[i], &anchors[i - 1], anchors[i].remote_ns - anchors[i - 1].remote_ns);
    for (size_t i = map->anchors.count; i-- > 1;)
        learn_from(&anchors[i - 1], &anchors[i], anchors[i].remote_ns - anchors[i - 1].remote_ns);
}

bool clock_map_is_known(const struct clock_map *map)
{
    return map->shared || map->anchors.count;
}

uint64_t clock_map_local_ns(const struct clock_map *map, uint64_t remote_ns)
{
    const struct clock_anchor *anchors = map->anchors.items;
    size_t low = 0;

    if (map->shared || !map->anchors.count)
        return remote_ns;
    for (size_t high = map->anchors.count; low + 1 < high;) {
        size_t middle = (low + high) / 2;

        *(anchors[middle].remote_ns <= remote_ns ? &low : &high) = middle;
    }
    const struct clock_anchor *before = &anchors[low];
    uint64_t local_ns = remote_ns + (uint64_t)before->offset_ns;
    if (low + 1 == map->anchors.count || remote_ns <= before->remote_ns)
        return local_ns;

    const struct clock_anchor *after = before + 1;
    __int128 drift_ns = (int64_t)((uint64_t)after->offset_ns - (uint64_t)before->offset_ns);
    return local_ns + (uint64_t)(drift_ns * (remote_ns - before->remote_ns) /
                                 (after->remote_ns - before->remote_ns));
}

void clock_map_free(struct clock_map *map)
{
    vector_free(&map->anchors);
}
