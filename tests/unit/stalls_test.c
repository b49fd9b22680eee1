/* Time around an interrupt is a stall only on evidence. */
#include "sources/spans/stalls.h"

#include "scene.h"
#include "unit.h"

#define T SCENE_START

static struct stall_finder finder;

static uint64_t stalled_ns(struct handler_evidence evidence, uint64_t handler_ns)
{
    struct span handler = {.start_ns = T, .end_ns = T + handler_ns};
    struct span stalls[2];
    size_t count = stalls_find(&finder, &evidence, &handler, stalls);
    uint64_t ns = 0;

    for (const struct span *stall = stalls; stall < stalls + count; stall++) {
        ck_assert(stall->end_ns <= handler.start_ns || stall->start_ns >= handler.end_ns);
        ns += stall->end_ns - stall->start_ns;
    }
    return ns;
}

START_TEST(a_late_tick_is_a_stall_unless_the_kernel_may_have_held_it_off)
{
    struct handler_evidence late = {.due_ns = T - 5 * MS};

    ck_assert_uint_eq(stalled_ns(late, US), 0);
    late.stolen_before_ns = 4 * MS;
    ck_assert_uint_eq(stalled_ns(late, US), 5 * MS);
    late = (struct handler_evidence){T - 5 * MS, .in_user_mode = true};
    ck_assert_uint_eq(stalled_ns(late, US), 5 * MS);
}

START_TEST(steal_time_is_taken_out_of_a_handler)
{
    ck_assert_uint_eq(stalled_ns((struct handler_evidence){.stolen_ns = 3 * MS}, 4 * MS), 3 * MS);
    ck_assert_uint_eq(stalled_ns((struct handler_evidence){.stolen_ns = 9 * MS}, 4 * MS), 4 * MS);
}

START_TEST(only_a_bounded_handler_is_held_to_its_usual_cost)
{
    const struct handler_evidence tick = {.bounded = BOUNDED_TICK};

    ck_assert_uint_eq(stalled_ns(tick, 50 * MS), 0);
    for (int i = 0; i < 20; i++)
        ck_assert_uint_eq(
            stalled_ns(tick, 5 * US) + stalled_ns((struct handler_evidence){0}, 5 * US), 0);
    ck_assert_uint_eq(stalled_ns(tick, 50 * MS), 50 * MS - 5 * US);
    ck_assert_uint_eq(stalled_ns((struct handler_evidence){0}, 50 * MS), 0);
}

UNIT_SUITE(stalls, a_late_tick_is_a_stall_unless_the_kernel_may_have_held_it_off,
           steal_time_is_taken_out_of_a_handler, only_a_bounded_handler_is_held_to_its_usual_cost)
