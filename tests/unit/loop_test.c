#include "loop/engine_table.h"
#include "loop/loop.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "loop/warm_up.h"
#include "measure/loop_reader.h"
#include "unit.h"

#define ITERATIONS 2000
#define LEAD_IN 8
#define STRIDE 64
#define STALL_NS (300 * NS_PER_US)
/* Between the fine clock and the real one, whose reads are slow under a sanitizer. */
#define CLOCK_SLACK_NS NS_PER_US
#define SLOW_NS (200 * NS_PER_US)
#define GAP_FLOOR_NS (100 * NS_PER_US)

enum step {
    STEP_POST,
    STEP_SHADOW,
    STEP_POLL,
    STEP_COUNT
};

/* An engine whose peer answers at the second poll, and which stalls where it is told to. */
static struct script {
    struct loop_memory memory;
    int64_t posts;
    unsigned polls;
    int64_t stall_at[STEP_COUNT]; /* by the number of posts so far */
    int64_t silent_after;
    int64_t fails_after;
    int64_t stops_after;
} script;

static uint64_t samples[ITERATIONS];

static void stall_if_due(enum step step)
{
    if (script.stall_at[step] != script.posts)
        return;
    script.stall_at[step] = -1;
    for (uint64_t until_ns = clock_now_ns() + STALL_NS + 2 * CLOCK_SLACK_NS;
         clock_now_ns() < until_ns;)
        ;
}

static int scripted_post(struct engine *engine UNUSED)
{
    script.posts++;
    stall_if_due(STEP_POST);
    if (script.posts == script.stops_after)
        script.memory.stop = true;
    return 0;
}

static int scripted_shadow(struct engine *engine UNUSED)
{
    stall_if_due(STEP_SHADOW);
    return 0;
}

static int scripted_poll(struct engine *engine UNUSED)
{
    stall_if_due(STEP_POLL);
    if (script.posts > script.fails_after)
        return -EIO;
    return script.posts <= script.silent_after && script.polls++ % 2;
}

static void reset_script(void)
{
    memset(&script, 0, sizeof(script));
    for (int step = 0; step < STEP_COUNT; step++)
        script.stall_at[step] = -1;
    script.silent_after = script.fails_after = script.stops_after = INT64_MAX;
}

static int run_script(enum role role)
{
    static const struct engine_ops ops = {
        .post = scripted_post, .shadow = scripted_shadow, .poll = scripted_poll};
    struct engine engine = {.info.shape = SHAPE_PING_PONG};
    struct loop_options options = {&ops, &engine, role, &script.memory, samples, ITERATIONS, {}};
    const struct loop_plan plan = {
        .limits = {SLOW_NS, GAP_FLOOR_NS, STRIDE - 1},
        .lead_in = LEAD_IN,
        .iterations = ITERATIONS,
        .timeout_ns = (ENGINE_MAX_SLEEP_MS + 1) * NS_PER_MS, /* more than one poll can count for */
    };

    loop_set_limits(&script.memory, &plan.limits);
    fine_clock_start(&options.clock);
    return loop_run(&options, &plan);
}

static const struct loop_record *record_of(int64_t index)
{
    for (uint32_t i = 0; i < loop_ring_unread(&script.memory.ring); i++) {
        const struct loop_record *record = loop_ring_at(&script.memory.ring, i);

        if (record->type == LOOP_ITERATION && record->index == index)
            return record;
    }
    return NULL;
}

/* The gaps that the ring holds before an iteration, and that lie inside it. */
static uint64_t gap_ns_inside(const struct loop_record *iteration)
{
    uint64_t total_ns = 0;

    for (const struct loop_record *gap = script.memory.ring.records; gap < iteration; gap++)
        if (gap->type == LOOP_GAP && gap->start_ns >= iteration->start_ns)
            total_ns += gap->end_ns <= iteration->end_ns ? gap->end_ns - gap->start_ns : 0;
    return total_ns;
}

START_TEST(a_stall_in_any_step_lengthens_its_iteration_and_leaves_a_gap)
{
    uint64_t seed = 1;

    for (int round = 0; round < 20; round++) {
        int64_t index = (int64_t)random_between(&seed, 0, ITERATIONS - 1);

        reset_script();
        script.stall_at[round % STEP_COUNT] = LEAD_IN + index + 1;
        ck_assert_int_eq(run_script(ROLE_INITIATOR), 0);
        const struct loop_record *hit = record_of(index);

        ck_assert(hit && hit->flags & ITERATION_SLOW);
        ck_assert_uint_ge(gap_ns_inside(hit), STALL_NS);
        ck_assert_uint_eq(samples[index], hit->end_ns - hit->start_ns);
    }
}
END_TEST

START_TEST(iterations_tile_the_run_and_the_statistics_are_true)
{
    const struct histogram *histogram = &script.memory.histogram;
    const int64_t last_reference = (ITERATIONS - 1) / STRIDE * STRIDE;
    uint64_t min = UINT64_MAX;
    uint64_t max = 0;
    uint64_t sum = 0;
    double squares = 0;

    reset_script();
    script.stall_at[STEP_POLL] = LEAD_IN + 500;
    ck_assert_int_eq(run_script(ROLE_INITIATOR), 0);
    ck_assert_int_eq(script.posts, LEAD_IN + ITERATIONS);
    for (int i = 0; i < ITERATIONS; i++) {
        if (i == last_reference)
            ck_assert_uint_eq(record_of(i)->start_ns - record_of(0)->start_ns, sum);
        ck_assert_int_eq(record_of(i) != NULL, i % STRIDE == 0 || samples[i] > SLOW_NS);
        min = MIN(min, samples[i]);
        max = MAX(max, samples[i]);
        sum += samples[i];
    }
    for (int i = 0; i < ITERATIONS; i++)
        squares += pow((double)samples[i] - (double)sum / ITERATIONS, 2);
    ck_assert(histogram->count == ITERATIONS && histogram->sum == sum);
    ck_assert(histogram->min == min && histogram->max == max);
    ck_assert_double_eq_tol(histogram_stddev(histogram) / sqrt(squares / ITERATIONS), 1, 0.001);
}
END_TEST

START_TEST(the_lead_in_is_references_and_stays_out_of_the_statistics)
{
    reset_script();
    script.stall_at[STEP_POLL] = 1;
    ck_assert_int_eq(run_script(ROLE_INITIATOR), 0);
    for (int index = -LEAD_IN; index < 0; index++)
        ck_assert_uint_eq(record_of(index)->flags, ITERATION_REFERENCE);
    ck_assert_uint_eq(record_of(-1)->end_ns, record_of(0)->start_ns);
    ck_assert_uint_eq(script.memory.histogram.count, ITERATIONS);
}
END_TEST

START_TEST(the_responder_records_the_same_references_and_the_turn_after_a_slow_one)
{
    reset_script();
    script.stall_at[STEP_POST] = LEAD_IN + 100 + 1;
    script.stops_after = script.silent_after = LEAD_IN + 200;
    ck_assert_int_eq(run_script(ROLE_RESPONDER), 0);
    ck_assert(record_of(-LEAD_IN) && record_of(2 * STRIDE)->flags & ITERATION_REFERENCE);
    ck_assert(record_of(100)->flags & ITERATION_SLOW);
    ck_assert_uint_eq(record_of(101)->start_ns, record_of(100)->end_ns);
}
END_TEST

START_TEST(a_failure_a_silence_and_a_stop_keep_every_finished_iteration)
{
    int64_t *endings[] = {&script.fails_after, &script.silent_after, &script.stops_after};
    const int outcomes[] = {-EIO, -ETIME, 0};

    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        reset_script();
        *endings[i] = LEAD_IN + 77;
        ck_assert_int_eq(run_script(ROLE_INITIATOR), outcomes[i]);
        ck_assert_uint_eq(script.memory.histogram.count, 77);
    }
}
END_TEST

struct ledger {
    uint64_t next_ns; /* record N ends at N */
    uint64_t lost;
};

static int check_nothing_is_missing(void *context, const struct event *event)
{
    struct ledger *ledger = context;
    bool is_loss = event->type == EVENT_LOSS;
    uint64_t first_ns = is_loss ? event->loss.start_ns : event->iteration.end_ns;
    uint64_t count = is_loss ? event->loss.count : 1;

    ledger->lost += is_loss ? count : 0;
    ledger->next_ns += count;
    if (first_ns + count != ledger->next_ns ||
        (is_loss && event->loss.end_ns + 1 != ledger->next_ns))
        return -EBADMSG;
    return 0;
}

START_TEST(a_full_ring_accounts_for_each_record_that_it_drops)
{
    struct loop_reader reader = {.ring = &script.memory.ring};
    struct ledger ledger = {.next_ns = 1};
    const struct sink sink = {check_nothing_is_missing, &ledger};
    uint64_t seed = 2;
    uint64_t pushed = 0;

    reset_script();
    for (int round = 0; round < 12; round++) {
        for (uint64_t left = random_between(&seed, 0, 2 * LOOP_RING_RECORDS); left; left--)
            loop_ring_push(reader.ring, &(struct loop_record){.end_ns = ++pushed});
        if (round % 3 == 2)
            loop_ring_flush(reader.ring);
        ck_assert_int_ge(loop_reader_drain(&reader, &sink), 0);
    }
    ck_assert_uint_eq(ledger.next_ns, pushed + 1);
    ck_assert_uint_gt(ledger.lost, 0);
}
END_TEST

START_TEST(the_threshold_clears_the_usual_spread_and_references_come_every_2_ms)
{
    struct run_settings settings = {.engine = engine_by_number(0)};
    struct histogram *durations = &script.memory.histogram;
    uint64_t seed = 3;

    for (uint64_t usual_ns = 20; usual_ns < NS_PER_MS; usual_ns += usual_ns / 3) {
        memset(durations, 0, sizeof(*durations));
        for (int i = 0; i < 500; i++)
            histogram_add(durations, i % 100 ? random_between(&seed, usual_ns, 2 * usual_ns)
                                             : 1000 * usual_ns + NS_PER_MS);
        struct warm_up chosen = warm_up_of(durations, 50, &settings);
        uint64_t reference_period_ns = chosen.stride * chosen.median_ns;

        ck_assert_uint_gt(chosen.threshold_ns, 2 * usual_ns);
        ck_assert_uint_lt(chosen.threshold_ns, 5 * usual_ns + 2 * NS_PER_US);
        ck_assert(reference_period_ns > NS_PER_MS && reference_period_ns < 3 * NS_PER_MS);
        ck_assert_uint_lt(warm_up_limits(&chosen, ROLE_RESPONDER).slow_ns, chosen.threshold_ns);
    }
    *durations = (struct histogram){0};
    for (int i = 0; i < 100; i++)
        histogram_add(durations, i % 5 ? NS_PER_MS : 500 * NS_PER_MS);
    ck_assert_uint_lt(warm_up_of(durations, 50, &settings).threshold_ns, 12 * NS_PER_MS);
    settings.threshold_ns = 7;
    ck_assert_uint_eq(warm_up_of(durations, 50, &settings).threshold_ns, 7);
}
END_TEST

START_TEST(the_fine_clock_stays_with_the_real_one)
{
    struct fine_clock clock;
    unsigned strays = 0;

    fine_clock_start(&clock);
    for (uint64_t end_ns = clock_now_ns() + 50 * NS_PER_MS, after_ns = 0; after_ns < end_ns;) {
        uint64_t before_ns = clock_now_ns();
        uint64_t fine_ns = fine_clock_read(&clock);

        after_ns = clock_now_ns();
        strays += fine_ns + CLOCK_SLACK_NS < before_ns || fine_ns > after_ns + CLOCK_SLACK_NS;
    }
    ck_assert_uint_eq(strays, 0);
}
END_TEST

UNIT_SUITE(loop, the_fine_clock_stays_with_the_real_one,
           a_stall_in_any_step_lengthens_its_iteration_and_leaves_a_gap,
           iterations_tile_the_run_and_the_statistics_are_true,
           the_lead_in_is_references_and_stays_out_of_the_statistics,
           the_responder_records_the_same_references_and_the_turn_after_a_slow_one,
           a_failure_a_silence_and_a_stop_keep_every_finished_iteration,
           a_full_ring_accounts_for_each_record_that_it_drops,
           the_threshold_clears_the_usual_spread_and_references_come_every_2_ms)
