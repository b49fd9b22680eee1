/* A wait is split among what its waker did meanwhile, each part clipped to the wait. */
#include <stdlib.h>

#include "base/text.h"
#include "explain/wait_chains.h"
#include "scene.h"
#include "unit.h"

#define T SCENE_START
#define TRACED 100U

static struct scene scene;

static void open_scene(void)
{
    scene_open(&scene, (struct series){"step", .threshold_ns = 10 * US, .shape = SHAPE_MARKED},
               (struct analysis_options){0});
}

static void add(uint32_t tid, enum kind kind, const char *name, uint64_t from_us, uint64_t to_us,
                uint32_t waker)
{
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T + from_us * US, T + to_us * US, name, .waker.tid = waker, .tid = tid,
                            .flags = tid == TRACED ? 0 : SPAN_HISTORY, .kind = kind});
}

static void cover(uint32_t tid, uint64_t from_us, uint64_t to_us, unsigned flags)
{
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T + from_us * US, T + to_us * US, "other", .tid = tid, .pid = tid,
                            .flags = SPAN_HISTORY | SPAN_COVER | flags, .kind = KIND_CODE});
}

static const struct outlier *finish(uint64_t us)
{
    scene_iteration(&scene, PARTICIPANT_LOCAL, 0, T, T, T + us * US, ITERATION_SLOW);
    return scene_finish(&scene)->outliers.items;
}

/* The time of the roots of this name that lie so many wake-ups away; 0 is any. */
static uint64_t root_us(const struct outlier *outlier, const char *name, unsigned depth)
{
    uint64_t ns = 0;

    vector_for_each (cause, &outlier->causes) {
        const struct root *root = cause->culprit.root;
        unsigned hops = 0;

        for (const struct hop *hop = root ? root->hop->waiter : NULL; hop; hop = hop->waiter)
            hops++;
        if (root && (!depth || hops == depth) && text_equal(root->culprit.name, name))
            ns += cause->ns;
    }
    return ns / US;
}

START_TEST(only_what_the_waker_did_during_the_wait_counts)
{
    open_scene();
    add(TRACED, KIND_BLOCKED, "futex", 1000, 2000, 7);
    cover(7, 0, 3000, 0);
    add(7, KIND_PREEMPT, "earlier", 0, 900, 0);
    add(7, KIND_PREEMPT, "hog", 900, 1300, 0);
    add(7, KIND_BLOCKED, "nanosleep", 1400, 1900, 0);
    add(7, KIND_PREEMPT, "later", 2000, 3000, 0);
    cover(8, 0, 3000, 0);
    add(8, KIND_PREEMPT, "bystander", 0, 3000, 0);
    const struct outlier *outlier = finish(3000);

    ck_assert_uint_eq(root_us(outlier, "hog", 1), 300);
    ck_assert_uint_eq(root_us(outlier, "nanosleep", 1), 500);
    ck_assert_uint_eq(root_us(outlier, NAME_OWN_CODE, 1), 200);
    ck_assert_uint_eq(outlier->causes.count, 3);
    ck_assert_uint_eq(outlier->unexplained_ns, 2000 * US);
    scene_close(&scene);
}

START_TEST(a_cycle_ends)
{
    open_scene();
    add(TRACED, KIND_BLOCKED, "futex", 0, 1000, 7);
    cover(7, 0, 1000, 0);
    cover(8, 0, 1000, 0);
    add(7, KIND_BLOCKED, "futex", 0, 1000, 8);
    add(8, KIND_BLOCKED, "futex", 0, 1000, 7);
    ck_assert_uint_eq(root_us(finish(1000), "a cycle", 3), 1000);
    scene_close(&scene);
}

START_TEST(history_that_is_gone_is_not_taken_for_code)
{
    open_scene();
    add(TRACED, KIND_BLOCKED, "futex", 0, 1000, 7);
    cover(7, 0, 1000, 0);
    cover(7, 0, 600, SPAN_GONE);
    const struct outlier *outlier = finish(1000);

    ck_assert_uint_eq(root_us(outlier, "history overwritten or missing", 1), 600);
    ck_assert_uint_eq(root_us(outlier, NAME_OWN_CODE, 1), 400);
    scene_close(&scene);
}

START_TEST(a_wait_whose_own_history_is_gone_says_so)
{
    open_scene();
    add(TRACED, KIND_BLOCKED, "futex", 0, 1000, 7);
    cover(TRACED, 0, 1000, SPAN_GONE);
    ck_assert_uint_eq(root_us(finish(1000), "history overwritten or missing", 0), 1000);
    scene_close(&scene);
}

START_TEST(a_wait_without_history_stays_as_it_is)
{
    open_scene();
    add(TRACED, KIND_BLOCKED, "futex", 0, 1000, 7);
    const struct outlier *outlier = finish(1000);

    ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_BLOCKED, "futex"), 1000 * US);
    ck_assert_ptr_null(outlier->causes.items->culprit.root);
    scene_close(&scene);
}

START_TEST(a_process_is_not_behind_its_own_writes)
{
    for (uint32_t writer = TRACED; writer <= TRACED + 1; writer++) {
        open_scene();
        add(TRACED, KIND_BLOCKED, "fsync", 0, 1000, 7);
        cover(TRACED, 0, 1000, 0);
        cover(7, 0, 1000, 0);
        add(7, KIND_BLOCKED, "writeback", 0, 1000, 0);
        scene_add(&scene, PARTICIPANT_LOCAL,
                  (struct span){T, T + MS, "sda", .source = "writer", .tid = 7, .pid = writer,
                                .flags = SPAN_HISTORY, .kind = KIND_DISK});
        const struct culprit *root = culprit_root(&finish(1000)->causes.items->culprit);

        ck_assert_str_eq(root->name, "sda");
        ck_assert_pstr_eq(root->source, writer == TRACED ? NULL : "writer");
        scene_close(&scene);
    }
}

START_TEST(what_a_tick_costs_outside_its_tracepoints_is_not_code)
{
    for (uint64_t us = 40; us <= 400; us *= 10) {
        open_scene();
        add(TRACED, KIND_TIMER, NAME_SCHEDULER_TICK, 10, 15, 0);
        scene_add(&scene, PARTICIPANT_LOCAL,
                  (struct span){T, T + us * US, "main", .flags = SPAN_SAMPLED, .kind = KIND_CODE});
        ck_assert_uint_eq(blamed_ns(finish(us), PARTICIPANT_LOCAL, KIND_CODE, NULL),
                          us == 40 ? 0 : 395 * US);
        scene_close(&scene);
    }
}

START_TEST(what_a_storm_may_have_cost_is_not_code)
{
    open_scene();
    for (uint64_t us = 0; us < 1000; us += 20)
        add(TRACED, KIND_IPI, NAME_TLB_SHOOTDOWN, us, us + 1, 0);
    scene_add(&scene, PARTICIPANT_LOCAL,
              (struct span){T, T + 200 * US, "main", .flags = SPAN_SAMPLED, .kind = KIND_CODE});
    ck_assert_uint_eq(blamed_ns(finish(1000), PARTICIPANT_LOCAL, KIND_CODE, NULL), 0);
    scene_close(&scene);
}

START_TEST(sampled_time_counts_beside_shed_spans_but_not_beside_lost_ones)
{
    for (int is_shed = 0; is_shed < 2; is_shed++) {
        open_scene();
        scene_send(&scene, (struct event){EVENT_LOSS, .loss = {T, T + US, 9, LOSS_SHED}});
        if (!is_shed)
            scene_send(&scene, (struct event){EVENT_LOSS, .loss = {T, T + US, 1, LOSS_RING_FULL}});
        /* The shorter one is from when the iteration was raised. */
        for (uint64_t us = 200; us <= 800; us *= 4)
            scene_add(
                &scene, PARTICIPANT_LOCAL,
                (struct span){T, T + us * US, "main", .flags = SPAN_SAMPLED, .kind = KIND_CODE});
        const struct outlier *outlier = finish(1000);

        ck_assert(outlier->incomplete);
        ck_assert_uint_eq(blamed_ns(outlier, PARTICIPANT_LOCAL, KIND_CODE, NULL),
                          is_shed ? 800 * US : 0);
        scene_close(&scene);
    }
}

#define THREADS 8
#define LENGTH_US 4000

/* What each thread does in each microsecond: 0 runs, 1 is preempted, and more waits for a thread.
 */
static uint32_t doing[THREADS][LENGTH_US];

static const char *hog_of(uint32_t tid)
{
    return names_format(scene.names, "hog%u", tid);
}

static void make_thread(uint32_t tid, unsigned *seed)
{
    cover(tid, 0, LENGTH_US, 0);
    for (unsigned from_us = 0, to_us; from_us < LENGTH_US; from_us = to_us) {
        uint32_t waker = tid + 1 + (uint32_t)rand_r(seed) % 2;
        uint32_t what = rand_r(seed) % 4 && waker < THREADS ? waker : (uint32_t)rand_r(seed) % 2;

        to_us = from_us + 1 + (unsigned)rand_r(seed) % 500;
        to_us = MIN(to_us, LENGTH_US);
        for (unsigned us = from_us; us < to_us; us++)
            doing[tid][us] = what;
        if (what)
            add(tid, what > 1 ? KIND_BLOCKED : KIND_PREEMPT, what > 1 ? "futex" : hog_of(tid),
                from_us, to_us, what > 1 ? what : 0);
    }
}

START_TEST(each_instant_goes_to_the_end_of_its_chain)
{
    for (unsigned round = 0; round < 200; round++) {
        uint64_t preempted_us[THREADS] = {0};
        uint64_t running_us = 0;
        unsigned seed = round;

        open_scene();
        add(TRACED, KIND_BLOCKED, "futex", 0, LENGTH_US, 1);
        for (uint32_t tid = 1; tid < THREADS; tid++)
            make_thread(tid, &seed);
        for (unsigned us = 0; us < LENGTH_US; us++) {
            uint32_t tid = 1;

            while (doing[tid][us] > 1)
                tid = doing[tid][us];
            preempted_us[tid] += doing[tid][us];
            running_us += !doing[tid][us];
        }
        const struct outlier *outlier = finish(LENGTH_US);

        ck_assert_uint_eq(root_us(outlier, NAME_OWN_CODE, 0), running_us);
        for (uint32_t tid = 1; tid < THREADS; tid++)
            if (root_us(outlier, hog_of(tid), 0) != preempted_us[tid])
                ck_abort_msg("seed %u differs for thread %u", round, tid);
        scene_close(&scene);
    }
}

UNIT_SUITE(wait_chains, sampled_time_counts_beside_shed_spans_but_not_beside_lost_ones,
           what_a_storm_may_have_cost_is_not_code, a_wait_whose_own_history_is_gone_says_so,
           only_what_the_waker_did_during_the_wait_counts, a_cycle_ends,
           history_that_is_gone_is_not_taken_for_code, a_wait_without_history_stays_as_it_is,
           a_process_is_not_behind_its_own_writes,
           what_a_tick_costs_outside_its_tracepoints_is_not_code,
           each_instant_goes_to_the_end_of_its_chain)
