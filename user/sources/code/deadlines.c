#include "sources/code/deadlines.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

#define GROUPS 2048
#define LIFE_S 3

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
/* An unchanged entry stays in the reader's cache. */
#define UPDATE(place, value)                                                                       \
    ((place) == (value) ? (void)0 : __atomic_store_n(&(place), value, __ATOMIC_RELAXED))

struct deadlines {
    struct deadline groups[GROUPS][DEADLINES_PER_THREAD];
    /* The shortest look period of each of the last seconds. */
    uint64_t periods_ns[LIFE_S];
    uint32_t periods_s[LIFE_S];
};

struct deadlines *deadlines_new(void)
{
    return calloc(1, sizeof(struct deadlines));
}

void deadlines_free(struct deadlines *deadlines)
{
    free(deadlines);
}

static uint32_t second_of(uint64_t ns)
{
    return (uint32_t)(ns / NS_PER_SECOND) + LIFE_S;
}

static bool is_alive(uint32_t renewed_s, uint64_t now_ns)
{
    return renewed_s + LIFE_S > second_of(now_ns);
}

void deadlines_set(struct deadlines *deadlines, struct deadline deadline, uint64_t now_ns)
{
    struct deadline *group = deadlines->groups[deadline.tid % GROUPS];
    struct deadline *place = group;
    uint32_t second = second_of(now_ns);
    size_t slot = second % LIFE_S;

    for (struct deadline *way = group; way < group + DEADLINES_PER_THREAD; way++) {
        if (way->tid == deadline.tid && way->since_ns == deadline.since_ns) {
            place = way;
            break;
        }
        place = way->renewed_s < place->renewed_s ? way : place;
    }
    UPDATE(place->since_ns, deadline.since_ns);
    UPDATE(place->clock_offset_ns, deadline.clock_offset_ns);
    UPDATE(place->overdue_ns, deadline.overdue_ns);
    UPDATE(place->tid, deadline.tid);
    UPDATE(place->renewed_s, second);
    if (deadlines->periods_s[slot] != second ||
        deadline.look_period_ns < deadlines->periods_ns[slot])
        UPDATE(deadlines->periods_ns[slot], deadline.look_period_ns);
    UPDATE(deadlines->periods_s[slot], second);
}

size_t deadlines_of(const struct deadlines *deadlines, uint32_t tid, uint64_t now_ns,
                    struct deadline out[DEADLINES_PER_THREAD])
{
    const struct deadline *group = deadlines->groups[tid % GROUPS];
    size_t count = 0;

    for (const struct deadline *way = group; way < group + DEADLINES_PER_THREAD; way++)
        if (LOAD(way->tid) == tid && is_alive(LOAD(way->renewed_s), now_ns))
            out[count++] = (struct deadline){LOAD(way->since_ns), LOAD(way->clock_offset_ns),
                                             LOAD(way->overdue_ns), .tid = tid};
    return count;
}

uint64_t deadlines_look_period_ns(const struct deadlines *deadlines, uint64_t now_ns)
{
    uint64_t shortest_ns = UINT64_MAX;

    for (size_t slot = 0; slot < LIFE_S; slot++)
        if (is_alive(LOAD(deadlines->periods_s[slot]), now_ns))
            shortest_ns = MIN(shortest_ns, LOAD(deadlines->periods_ns[slot]));
    return shortest_ns == UINT64_MAX ? 0 : shortest_ns;
}
