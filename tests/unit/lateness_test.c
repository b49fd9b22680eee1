/* Following MPI waits back to the rank that first lost the time. */
#include "explain/job/lateness.h"
#include "scene.h"
#include "unit.h"

#define HOLD_NS (20 * MS)

/* Each sends to the other, which takes the message in its own send, and then waits for that. */
static void add_exchange(struct job_log *log, uint32_t rank, bool is_held, uint64_t ns)
{
    struct job_rank own = {.is_known = true};
    const struct job_step send = {.start_ns = SCENE_START,
                                  .ns = ns,
                                  .channel = rank + 1,
                                  .peer = !rank,
                                  .meeting = JOB_NONE,
                                  .cause_count = is_held,
                                  .type = MPI_STEP_CALL};
    const struct job_step wait = {.start_ns = SCENE_START + ns,
                                  .ns = US,
                                  .channel = !rank + 1,
                                  .peer = !rank,
                                  .meeting = JOB_NONE,
                                  .type = MPI_STEP_ARRIVAL};

    ck_assert(!vector_push(&own.steps, send) && !vector_push(&own.steps, wait));
    ck_assert(!vector_push(&log->ranks, own));
    log->step_count += own.steps.count;
}

START_TEST(a_hold_explains_two_ranks_that_wait_for_each_other_whichever_ends_first)
{
    for (uint32_t first = 0; first < 2; first++) {
        struct job_log log = {.rank_count = 2};
        struct lateness lateness;

        ck_assert(!vector_push(&log.causes, (struct cause){.ns = HOLD_NS}));
        ck_assert(!vector_push(&log.nodes, (struct job_node){0}));
        for (uint32_t rank = 0; rank < 2; rank++)
            add_exchange(&log, rank, rank == 1, HOLD_NS + (rank != first) * US);
        ck_assert(!lateness_follow(&lateness, &log));
        for (uint32_t rank = 0; rank < 2; rank++) {
            const struct job_step *send = log.ranks.items[rank].steps.items;
            const struct part *parts = &lateness.parts.items[send->first_part];
            uint64_t held_ns = 0;

            for (const struct part *part = parts; part < parts + send->part_count; part++)
                held_ns += part->type == PART_LOST && part->root.rank == 1 ? part->ns : 0;
            ck_assert_uint_ge(held_ns, HOLD_NS - US);
        }
        lateness_free(&lateness);
        job_log_free(&log);
    }
}

UNIT_SUITE(lateness, a_hold_explains_two_ranks_that_wait_for_each_other_whichever_ends_first)
