/*
 * Plays a ping-pong between two CPUs that random tasks take away, and holds the verdicts against
 * what the simulation knows: the time for which each task kept a message waiting.
 */
#include <stdio.h>

#include "base/random.h"
#include "scene.h"
#include "unit.h"

#define SEEDS 12
#define ITERATIONS 4000
#define TASKS 150
#define STEP_NS 50
#define REFERENCE_STRIDE 32
#define BATCH 250

struct task {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t delay_ns;
    uint64_t blamed_ns;
};

struct world {
    struct scene scene;
    struct task tasks[ROLE_COUNT][TASKS];
    size_t reported[ROLE_COUNT];
    uint64_t flight_ns;
    uint64_t now_ns;
    uint64_t peer_ready_ns;
    bool peer_was_slow;
};

/* When a step of work that can start at `from_ns` is done. A step on the path charges the tasks. */
static uint64_t work(struct world *world, unsigned participant, uint64_t from_ns, uint64_t due_ns)
{
    for (struct task *task = world->tasks[participant]; task < world->tasks[participant] + TASKS;
         task++) {
        if (task->end_ns <= from_ns || task->start_ns >= from_ns + STEP_NS)
            continue;
        task->delay_ns += SATURATING_SUB(task->end_ns, MAX(task->start_ns, due_ns));
        return task->end_ns;
    }
    return from_ns + STEP_NS;
}

static void play_iteration(struct world *world, int64_t index)
{
    const struct series *series = &world->scene.series;
    unsigned reference = index % REFERENCE_STRIDE ? 0 : ITERATION_REFERENCE;
    uint64_t start_ns = world->now_ns;
    uint64_t posted_ns = work(world, PARTICIPANT_LOCAL, start_ns, start_ns);
    uint64_t arrived_ns = posted_ns + world->flight_ns;
    uint64_t seen_ns = work(world, PARTICIPANT_PEER, arrived_ns, arrived_ns);
    uint64_t replied_ns = work(world, PARTICIPANT_PEER, seen_ns, seen_ns);
    uint64_t returned_ns = replied_ns + world->flight_ns;
    uint64_t end_ns = work(world, PARTICIPANT_LOCAL, returned_ns, returned_ns);
    unsigned slow = end_ns - start_ns > series->threshold_ns ? ITERATION_SLOW : 0;
    bool peer_slow =
        replied_ns - world->peer_ready_ns > (series->threshold_ns + series->median_ns) / 2;

    if (slow || reference)
        scene_iteration(&world->scene, PARTICIPANT_LOCAL, index, start_ns, posted_ns, end_ns,
                        slow | reference);
    if (peer_slow || world->peer_was_slow || reference)
        scene_iteration(&world->scene, PARTICIPANT_PEER, index, world->peer_ready_ns, seen_ns,
                        replied_ns, reference);
    world->peer_was_slow = peer_slow;
    world->peer_ready_ns = replied_ns;
    world->now_ns = end_ns;
}

static void report_tasks(struct world *world, unsigned participant, int64_t next_index)
{
    for (size_t *next = &world->reported[participant];
         *next < TASKS && world->tasks[participant][*next].start_ns < world->now_ns; ++*next) {
        const struct task *task = &world->tasks[participant][*next];
        char name[16];

        snprintf(name, sizeof(name), "%zu", *next);
        scene_preemption(&world->scene, participant, name, task->start_ns, task->end_ns);
    }
    scene_sync(&world->scene, participant, next_index, world->now_ns);
}

static void note_verdict(void *context, UNUSED const struct series *series,
                         const struct outlier *outlier)
{
    struct world *world = context;

    ck_assert(!outlier->incomplete);
    vector_for_each (cause, &outlier->causes) {
        ck_assert_int_eq(cause->culprit.kind, KIND_PREEMPT);
        world->tasks[cause->culprit.participant][strtoul(cause->culprit.name, NULL, 10)]
            .blamed_ns += cause->ns;
    }
}

static void create(struct world *world, uint64_t seed)
{
    uint64_t flight_ns = random_between(&seed, 200, 20 * US);
    uint64_t median_ns = 2 * flight_ns + 4 * STEP_NS;

    *world = (struct world){.flight_ns = flight_ns, .now_ns = SCENE_START};
    world->peer_ready_ns = SCENE_START - flight_ns;
    scene_open(&world->scene,
               (struct series){.threshold_ns = median_ns + US,
                               .median_ns = median_ns,
                               .gap_floor_ns = 2 * STEP_NS,
                               .flags = SERIES_VERBS | SERIES_PEER_REPORTS},
               (struct analysis_options){.top = 10, .on_outlier = note_verdict, .context = world});
    world->scene.peer_skew_ns = random_between(&seed, 0, 1ULL << 50);
    for (unsigned participant = 0; participant < ROLE_COUNT; participant++) {
        uint64_t at_ns = SCENE_START + 2 * median_ns;

        for (struct task *task = world->tasks[participant];
             task < world->tasks[participant] + TASKS; task++) {
            task->start_ns = at_ns + random_between(&seed, US, 40 * median_ns);
            at_ns = task->end_ns = task->start_ns + random_between(&seed, 500, 10 * median_ns);
        }
    }
}

START_TEST(each_task_is_blamed_for_about_the_time_that_it_kept_a_message_waiting)
{
    static struct world world;
    size_t decoys = 0;
    size_t culprits = 0;

    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        create(&world, seed);
        scene_snapshot(&world.scene, world.scene.series.median_ns);
        for (int64_t index = 0; index < ITERATIONS; index++) {
            play_iteration(&world, index);
            if ((index + 1) % BATCH == 0)
                report_tasks(&world, PARTICIPANT_LOCAL, index + 1);
            if ((index + 1) % (4 * BATCH) == 0) /* the peer's batches lag */
                report_tasks(&world, PARTICIPANT_PEER, index + 1);
        }
        scene_finish(&world.scene);
        for (size_t i = 0; i < ROLE_COUNT * TASKS; i++) {
            const struct task *task = &world.tasks[i % ROLE_COUNT][i / ROLE_COUNT];
            /* When a message arrived at an absent receiver, nobody saw. */
            double tolerance_ns = (double)(world.scene.series.median_ns + US);

            ck_assert_double_eq_tol(task->blamed_ns, task->delay_ns, tolerance_ns);
            if (!task->delay_ns && task->end_ns < world.now_ns) {
                ck_assert_uint_eq(task->blamed_ns, 0);
                decoys++;
            }
            culprits += task->blamed_ns > 0;
        }
        scene_close(&world.scene);
    }
    ck_assert_uint_gt(decoys, 50);
    ck_assert_uint_gt(culprits, 2000);
}

UNIT_SUITE(simulated_run, each_task_is_blamed_for_about_the_time_that_it_kept_a_message_waiting)
