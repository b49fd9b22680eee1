#include "unit.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "sources/probes/call_pairing.h"

#define MAX_CALLS 4000
#define THREADS 3
#define TOP 0x7f0000000000ULL
#define FRAME 48

/* What was reported last of each call, by its index, and how often it was settled. */
static struct timed_call seen[MAX_CALLS];
static int settled[MAX_CALLS];
static uint16_t losses;
static struct call_pairing *pairing;
static uint64_t now_ns;

static const struct site_roles entry = {.enters = 1};
static const struct site_roles ret = {.is_return = true};
static const struct site_roles landing = {.is_landing = true};

static int note_call(void *context UNUSED, const struct timed_call *call)
{
    seen[call->index] = *call;
    settled[call->index] += call->state != CALL_OPEN;
    return 0;
}

static uint64_t never_watched(void *context UNUSED, uint32_t pid UNUSED, uint64_t address UNUSED)
{
    return UINT64_MAX;
}

static bool never_gone(uint32_t tid UNUSED, uint64_t position UNUSED, uint64_t address UNUSED)
{
    return false;
}

static uint16_t losses_now(void *context UNUSED, uint64_t id UNUSED)
{
    return losses;
}

static void start(void)
{
    call_pairing_free(pairing);
    pairing = call_pairing_new(
        &(struct pairing_hooks){NULL, note_call, never_watched, never_gone, losses_now});
    memset(settled, 0, sizeof(settled));
    now_ns = NS_PER_SECOND;
    losses = 0;
}

static void hit(const struct site_roles *roles, uint32_t tid, int depth)
{
    uint64_t position = TOP - (uint64_t)depth * FRAME;
    struct call_record record = {.time_ns = now_ns += NS_PER_MS,
                                 .position = position,
                                 .landing = position,
                                 .return_address = 0x1000,
                                 .pid = 1,
                                 .tid = tid,
                                 .losses = losses};

    ck_assert_int_eq(call_pairing_hit(pairing, &record, roles, NULL), 0);
}

static uint64_t end_round(bool is_last)
{
    uint64_t oldest_ns = 0;

    ck_assert_int_eq(call_pairing_round(pairing, now_ns, is_last, &oldest_ns), 0);
    return oldest_ns;
}

struct model {
    struct timed_call calls[MAX_CALLS];
    int stacks[THREADS][MAX_CALLS];
    int depths[THREADS];
    int count;
};

static void leave(struct model *model, uint32_t thread, int depth, enum call_state state)
{
    while (model->depths[thread] > depth) {
        struct timed_call *call = &model->calls[model->stacks[thread][--model->depths[thread]]];

        call->state = state;
        call->end_ns = now_ns;
    }
}

static void take_step(struct model *model, unsigned *seed)
{
    uint32_t thread = (uint32_t)rand_r(seed) % THREADS;
    int depth = model->depths[thread];
    int choice = rand_r(seed) % 200;

    if (choice < 110 || !depth) {
        hit(&entry, thread + 1, depth);
        model->calls[model->count] = (struct timed_call){.start_ns = now_ns, .tid = thread + 1};
        model->stacks[thread][model->depths[thread]++] = model->count++;
    } else if (choice < 190) {
        hit(&ret, thread + 1, depth - 1);
        leave(model, thread, depth - 1, CALL_ENDED);
    } else if (choice < 195) {
        depth = rand_r(seed) % depth;
        hit(&landing, thread + 1, depth);
        leave(model, thread, depth, CALL_ABANDONED);
    } else if (choice < 196) {
        ck_assert_int_eq(call_pairing_exit(pairing, 1, thread + 1, ++now_ns), 0);
        leave(model, thread, 0, CALL_ABANDONED);
    } else {
        end_round(false);
    }
}

START_TEST(every_call_is_settled_once_with_its_true_times)
{
    static struct model model;

    for (unsigned round = 1; round <= 5; round++) {
        unsigned seed = round;

        start();
        memset(&model, 0, sizeof(model));
        while (model.count < MAX_CALLS)
            take_step(&model, &seed);
        end_round(true);
        for (uint32_t thread = 0; thread < THREADS; thread++)
            leave(&model, thread, 0, CALL_OPEN);
        for (int i = 0; i < MAX_CALLS; i++) {
            const struct timed_call *call = &model.calls[i];

            ck_assert_msg(settled[i] == (call->state != CALL_OPEN) &&
                              seen[i].state == call->state && seen[i].tid == call->tid &&
                              seen[i].start_ns == call->start_ns && seen[i].end_ns == call->end_ns,
                          "seed %u, call %d", round, i);
        }
    }
}

START_TEST(a_lost_record_never_makes_a_long_or_an_open_call)
{
    start();
    hit(&entry, 1, 0);
    hit(&entry, 2, 0);
    losses = 2; /* the first thread's return, and its next entry */
    hit(&ret, 1, 0);
    end_round(true);
    ck_assert(seen[0].state == CALL_LOST && seen[1].state == CALL_LOST);
}

START_TEST(a_call_that_was_left_unseen_does_not_last_until_the_next)
{
    start();
    hit(&entry, 1, 0);
    now_ns += 10 * NS_PER_SECOND;
    hit(&entry, 1, 0);
    ck_assert_int_eq(seen[0].state, CALL_ABANDONED);
    ck_assert_uint_lt(seen[0].end_ns - seen[0].start_ns, NS_PER_MS);
}

START_TEST(coroutines_may_wait_long_once_one_has_come_back)
{
    start();
    for (int turn = 0; turn < 2; turn++) {
        hit(&entry, 1, 1000);
        hit(&entry, 1, 0);
        now_ns += (uint64_t)turn * 10 * NS_PER_SECOND;
        uint64_t oldest_ns = end_round(false);
        hit(&ret, 1, 1000);
        hit(&ret, 1, 0);
        ck_assert_uint_eq(oldest_ns, seen[2 * turn].start_ns);
    }
    for (int i = 0; i < 4; i++)
        ck_assert(seen[i].state == CALL_ENDED && settled[i] == 1);
}

START_TEST(usdt_pairs_nest_and_an_unended_one_is_abandoned)
{
    const struct site_roles begin = {.begins = 1};
    const struct site_roles end = {.ends = 1};

    start();
    hit(&begin, 1, 0);
    hit(&begin, 1, 0);
    hit(&begin, 1, 1);
    hit(&end, 1, 1);
    hit(&end, 1, 0);
    end_round(true);
    ck_assert_int_eq(seen[0].state, CALL_ABANDONED);
    ck_assert(seen[1].state == CALL_ENDED && seen[1].end_ns - seen[1].start_ns == 3 * NS_PER_MS);
    ck_assert(seen[2].state == CALL_ENDED && seen[2].end_ns - seen[2].start_ns == NS_PER_MS);
}

UNIT_SUITE(call_pairing, every_call_is_settled_once_with_its_true_times,
           a_lost_record_never_makes_a_long_or_an_open_call,
           a_call_that_was_left_unseen_does_not_last_until_the_next,
           coroutines_may_wait_long_once_one_has_come_back,
           usdt_pairs_nest_and_an_unended_one_is_abandoned)
