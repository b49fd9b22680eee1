/* More than two participants, and every kind that the table has. */
#include "scene.h"
#include "unit.h"

#define T SCENE_START
#define HOP (5 * US)
#define POST 200ULL
#define RELAYS 2U

static struct scene scene;

/* A message goes from 0 to 1 to 2 and back. Each holds it for `held_ns` before it sees it. */
static uint64_t relay(int64_t index, uint64_t start_ns, const uint64_t held_ns[RELAYS + 1],
                      unsigned flags)
{
    uint64_t seen_ns = start_ns;

    for (unsigned participant = 1; participant <= RELAYS; participant++) {
        seen_ns += HOP + held_ns[participant];
        scene_iteration(&scene, participant, index, start_ns, seen_ns, seen_ns + POST, flags);
    }
    seen_ns += HOP + held_ns[PARTICIPANT_LOCAL];
    scene_iteration(&scene, PARTICIPANT_LOCAL, index, start_ns, start_ns + POST, seen_ns, flags);
    return seen_ns;
}

static void open_ring(void)
{
    scene_open(&scene,
               (struct series){.threshold_ns = 6 * HOP,
                               .median_ns = 3 * HOP,
                               .gap_floor_ns = 500,
                               .flags = SERIES_PEER_REPORTS},
               (struct analysis_options){0});
    scene.peer_skew_ns = 7777 * MS;
    scene_fact(&scene, 2, FACT_SOURCES, "irq,sched,fault,syscall");
    for (int64_t index = -5; index < 0; index++)
        relay(index, T + (uint64_t)index * MS, (uint64_t[RELAYS + 1]){0}, ITERATION_REFERENCE);
}

START_TEST(each_of_three_participants_is_blamed_while_it_holds_the_message)
{
    open_ring();
    /* Each is also preempted while another has the message, which costs nothing. */
    scene_preemption(&scene, 1, "first", T + HOP, T + HOP + 100 * US);
    scene_preemption(&scene, 2, "decoy", T + 10 * US, T + 90 * US);
    scene_preemption(&scene, 2, "second", T + 2 * HOP + 100 * US, T + 2 * HOP + 400 * US);
    scene_preemption(&scene, 1, "decoy", T + 150 * US, T + 350 * US);
    scene_preemption(&scene, 0, "decoy", T + 20 * US, T + 300 * US);
    scene_preemption(&scene, 0, "third", T + 3 * HOP + 400 * US, T + 3 * HOP + 450 * US);
    relay(0, T, (uint64_t[]){50 * US, 100 * US, 300 * US}, ITERATION_SLOW);
    scene_sync(&scene, 2, INT64_MAX, 0);
    const struct outlier *outlier = scene_finish(&scene)->outliers.items;

    ck_assert(!outlier->incomplete);
    ck_assert_uint_eq(outlier->causes.count, 3);
    ck_assert_uint_eq(blamed_ns(outlier, 1, KIND_PREEMPT, "first"), 100 * US);
    ck_assert_uint_eq(blamed_ns(outlier, 2, KIND_PREEMPT, "second"), 300 * US);
    ck_assert_uint_eq(blamed_ns(outlier, 0, KIND_PREEMPT, "third"), 50 * US);
    ck_assert_uint_eq(scene.report.participants.count, 3);
    scene_close(&scene);
}

START_TEST(an_outlier_is_incomplete_until_the_third_has_reported)
{
    open_ring();
    relay(0, T, (uint64_t[]){0, 100 * US, 0}, ITERATION_SLOW);
    ck_assert(scene_finish(&scene)->outliers.items->incomplete);
    scene_close(&scene);
}

/* No code between a span and the report may know where the table ends. */
START_TEST(a_span_of_every_kind_up_to_the_last_appended_is_blamed)
{
    for (int kind = KIND_COUNT - 1; kind >= 0; kind--) {
        scene_open(
            &scene,
            (struct series){.threshold_ns = 20 * US, .median_ns = 10 * US, .shape = SHAPE_MARKED},
            (struct analysis_options){0});
        scene_span(&scene, PARTICIPANT_LOCAL, kind, "culprit", T + US, T + 101 * US);
        scene_iteration(&scene, PARTICIPANT_LOCAL, 0, T, T, T + 110 * US, ITERATION_SLOW);
        const struct result *result = scene_finish(&scene);

        ck_assert_uint_eq(losses_total(&scene.report.losses), 0);
        ck_assert_uint_eq(blamed_ns(result->outliers.items, PARTICIPANT_LOCAL, kind, "culprit"),
                          100 * US);
        ck_assert_int_eq(kind_from_name(kind_name(result->causes.items->culprit.kind)), kind);
        scene_close(&scene);
    }
}

UNIT_SUITE(participants, each_of_three_participants_is_blamed_while_it_holds_the_message,
           an_outlier_is_incomplete_until_the_third_has_reported,
           a_span_of_every_kind_up_to_the_last_appended_is_blamed)
