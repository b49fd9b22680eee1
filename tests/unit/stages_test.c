/* Who is to blame for a slow work request, where a normal one takes 2 us. */
#include "model/request_stages.h"
#include "scene.h"
#include "unit.h"

#define T SCENE_START

static struct scene scene;

static void open_scene(void)
{
    scene_open(&scene,
               (struct series){.threshold_ns = 4 * US, .median_ns = 2 * US, .shape = SHAPE_MARKED},
               (struct analysis_options){0});
}

static void stage(uint64_t request_ns, enum kind kind, const char *name, uint64_t start_ns,
                  uint64_t end_ns)
{
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){start_ns, end_ns, name, .address = request_ns, .kind = kind});
}

static void event(enum kind kind, uint64_t start_ns, uint64_t end_ns)
{
    scene_span(&scene, PARTICIPANT_LOCAL, kind, "event", start_ns, end_ns);
}

static const struct outlier *judge(uint64_t end_ns)
{
    scene_iteration(&scene, PARTICIPANT_LOCAL, 1000, T, T, end_ns, ITERATION_SLOW);
    return scene_finish(&scene)->outliers.items;
}

static uint64_t ns_of(const struct outlier *outlier, enum kind kind)
{
    return blamed_ns(outlier, PARTICIPANT_LOCAL, kind, NULL);
}

START_TEST(only_events_after_the_last_empty_poll_are_causes)
{
    open_scene();
    stage(T, KIND_FABRIC, STAGE_FABRIC, T + 2 * US, T + 1000 * US);
    stage(T, KIND_CODE, STAGE_NOT_POLLING, T + 1000 * US, T + 1500 * US);
    event(KIND_NMI, T + 100 * US, T + 900 * US);
    event(KIND_FAULT, T + 1100 * US, T + 1200 * US);
    const struct outlier *outlier = judge(T + 1500 * US);

    ck_assert_uint_eq(ns_of(outlier, KIND_FABRIC), 998 * US);
    ck_assert_uint_eq(ns_of(outlier, KIND_FAULT), 100 * US);
    ck_assert_uint_eq(ns_of(outlier, KIND_CODE), 400 * US);
    scene_close(&scene);
}

START_TEST(the_stages_of_another_request_do_not_count)
{
    open_scene();
    stage(T + 1, KIND_FABRIC, STAGE_FABRIC, T + 2 * US, T + 900 * US);
    stage(T, KIND_CODE, STAGE_NOT_POLLING, T + 2 * US, T + 1000 * US);
    ck_assert_uint_eq(ns_of(judge(T + 1000 * US), KIND_CODE), 998 * US);
    scene_close(&scene);
}

START_TEST(the_unseen_cost_of_a_tick_is_not_the_programs)
{
    open_scene();
    stage(T, KIND_CODE, STAGE_NOT_POLLING, T + 2 * US, T + 20 * US);
    event(KIND_TIMER, T + 10 * US, T + 13 * US);
    const struct outlier *outlier = judge(T + 20 * US);

    ck_assert_uint_eq(ns_of(outlier, KIND_TIMER), 3 * US);
    ck_assert_uint_eq(outlier->unexplained_ns, 15 * US);
    scene_close(&scene);
}

START_TEST(the_poller_is_not_blamed_while_another_thread_posts)
{
    open_scene();
    stage(T, KIND_FABRIC, STAGE_OTHER_THREAD, T, T + 1000 * US);
    event(KIND_FAULT, T + 100 * US, T + 900 * US);
    ck_assert_uint_eq(judge(T + 1002 * US)->causes.count, 0);
    scene_close(&scene);
}

START_TEST(lost_events_do_not_pass_for_the_programs_pause)
{
    open_scene();
    stage(T, KIND_CODE, STAGE_NOT_POLLING, T + 2 * US, T + 1000 * US);
    scene_send(&scene, (struct event){.type = EVENT_LOSS, .loss = {T, T + MS, 1, LOSS_RING_FULL}});
    ck_assert_uint_eq(judge(T + 1000 * US)->causes.count, 0);
    scene_close(&scene);
}

UNIT_SUITE(stages, only_events_after_the_last_empty_poll_are_causes,
           the_stages_of_another_request_do_not_count,
           the_unseen_cost_of_a_tick_is_not_the_programs,
           the_poller_is_not_blamed_while_another_thread_posts,
           lost_events_do_not_pass_for_the_programs_pause)
