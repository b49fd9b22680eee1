/* The analysis as a whole: totals, limits, filters, and streams that make no sense. */
#include "base/random.h"
#include "explain/history.h"
#include "explain/recurrence.h"
#include "scene.h"
#include "unit.h"

#define T SCENE_START

static const struct series spin = {
    .threshold_ns = 2 * US, .median_ns = 100, .gap_floor_ns = 400, .shape = SHAPE_SPIN};

static struct scene scene;

static void spike(int64_t index, enum kind kind, const char *name, uint64_t at_ns, uint64_t ns)
{
    scene_span(&scene, PARTICIPANT_LOCAL, kind, name, at_ns, at_ns + ns);
    scene_iteration(&scene, PARTICIPANT_LOCAL, index, at_ns, at_ns, at_ns + ns + 100,
                    ITERATION_SLOW);
    scene_sync(&scene, PARTICIPANT_LOCAL, index + 1, at_ns + ns + 100);
}

/* A thousand ticks of 10 to 10.999 us in a shuffled order, with a long IRQ after every hundredth.
 */
static const struct result *play_ticks(struct analysis_options options, uint64_t early_median_ns)
{
    scene_open(&scene, spin, options);
    scene_snapshot(&scene, early_median_ns);
    for (int64_t i = 0; i < 1000; i++) {
        spike(2 * i, KIND_TIMER, "tick", T + i * 4 * MS, 10 * US + i * 7 % 1000);
        if (i % 100 == 0)
            spike(2 * i + 1, KIND_IRQ, "nvme0q1", T + i * 4 * MS + MS, 50 * US);
    }
    return scene_finish(&scene);
}

START_TEST(totals_cover_all_outliers_and_the_worst_are_kept)
{
    const struct result *result = play_ticks((struct analysis_options){.top = 13}, 100);

    ck_assert_uint_eq(result->outlier_count, 1010);
    ck_assert_uint_eq(result->excess_ns, 10499500 + 500 * US);
    ck_assert_uint_eq(result->causes.items[0].ns, 10499500);
    ck_assert_uint_eq(result->causes.items[0].count, 1000);
    ck_assert_uint_eq(result->causes.items[0].period_ns, 4 * MS);
    ck_assert_uint_eq(result->causes.items[1].period_ns, 400 * MS);
    ck_assert_uint_eq(result->outliers.count, 13);
    ck_assert_uint_eq(result->outliers.items[12].excess_ns, 10997);
    scene_close(&scene);
}

START_TEST(sums_stay_exact_when_the_median_moves)
{
    for (uint64_t early_ns = 10; early_ns <= 1000; early_ns *= 100) {
        ck_assert_uint_eq(play_ticks((struct analysis_options){.top = 5}, early_ns)->excess_ns,
                          10499500 + 500 * US);
        scene_close(&scene);
    }
}

START_TEST(options_narrow_the_outliers)
{
    const struct {
        struct analysis_options options;
        uint64_t count;
    } cases[] = {
        {{.threshold_ns = 20 * US}, 10},
        {{.kinds = 1 << KIND_IRQ}, 10},
        {{.culprit = "nvme"}, 10},
        {{.from_ns = T + 2 * MS, .to_ns = T + 41 * MS}, 10},
        {{.one_iteration = true, .iteration = 201}, 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert_uint_eq(play_ticks(cases[i].options, 100)->outlier_count, cases[i].count);
        scene_close(&scene);
    }
}

START_TEST(what_the_history_had_to_forget_is_incomplete)
{
    scene_open(&scene, spin, (struct analysis_options){0});
    for (uint64_t i = 0; i <= HISTORY_LIMIT; i++)
        scene_span(&scene, PARTICIPANT_LOCAL, KIND_IPI, NULL, T + i * 10 * US,
                   T + i * 10 * US + 5 * US);
    uint64_t last_ns = T + 10 * US * HISTORY_LIMIT;
    scene_iteration(&scene, PARTICIPANT_LOCAL, 0, T, T, T + 6 * US, ITERATION_SLOW);
    scene_iteration(&scene, PARTICIPANT_LOCAL, 1, last_ns, last_ns, last_ns + 5 * US,
                    ITERATION_SLOW);
    const struct result *result = scene_finish(&scene);

    ck_assert(result->outliers.items[0].incomplete);
    ck_assert(!result->outliers.items[1].incomplete);
    ck_assert_uint_eq(result->outliers.items[1].unexplained_ns, 0);
    scene_close(&scene);
}

static struct event random_event(uint64_t *seed, const char *const texts[4])
{
    uint64_t start_ns =
        random_next(seed) % 50 ? random_between(seed, T, T + 200 * US) : random_next(seed);
    uint64_t end_ns = start_ns + (random_next(seed) >> random_between(seed, 46, 63)) - 1;
    uint64_t bits = random_next(seed);
    uint32_t tid = bits >> 8 & 1 ? 100 + (bits & 1) : (bits >> 9 & 1) * 100;
    int64_t index = (int64_t)(bits >> 20 & 63) - 2;
    struct event event = {.participant = bits & 1};

    switch (random_next(seed) % 40) {
    case 0:
        return (struct event){EVENT_SYNC, event.participant, .sync = {bits & 2 ? T : 0, index, 0}};
    case 1:
        return bits & 14 ? (struct event){EVENT_CLOCK_OFFSET,
                                          .clock_offset = {(int64_t)(start_ns - T), 0}}
                         : (struct event){EVENT_LOSS, event.participant,
                                          .loss = {start_ns, end_ns, bits, LOSS_RING_FULL}};
    case 2:
        return (struct event){EVENT_COUNTER, event.participant,
                              .counter = {texts[1], start_ns, end_ns, 1, bits >> 4 & 7}};
    case 3 ... 10:
        return (struct event){EVENT_GAP, event.participant, .gap = {start_ns, end_ns, tid}};
    case 11 ... 20:
        event.type = EVENT_ITERATION;
        event.iteration = (struct iteration){index,  start_ns,   start_ns + (bits >> 30 & 255),
                                             end_ns, .tid = tid, .flags = bits >> 2 & 3};
        return event;
    default:
        event.span = (struct span){start_ns,
                                   end_ns,
                                   texts[bits >> 2 & 3],
                                   texts[bits >> 4 & 3],
                                   .waker.tid = bits >> 6 & 1 ? 100 + (bits >> 7 & 1) : 0,
                                   .tid = tid,
                                   .flags = bits >> 32 & bits >> 48,
                                   .kind = (bits >> 12 & 255) % (KIND_COUNT + 2)};
        return event;
    }
}

START_TEST(any_stream_gives_a_report_that_adds_up)
{
    uint64_t causes = 0;

    for (uint64_t round = 0; round < 600; round++) {
        uint64_t seed = round;
        const struct series series = {.threshold_ns = 500,
                                      .median_ns = random_between(&seed, 0, 2000),
                                      .gap_floor_ns = 100,
                                      .flags = random_next(&seed) & 63,
                                      .shape = round % SHAPE_COUNT};

        scene_open(&scene, series, (struct analysis_options){.top = 1 + round % 40});
        const char *const texts[] = {NULL, names_intern(scene.names, "a"),
                                     names_intern(scene.names, "b"),
                                     names_intern(scene.names, "c")};
        for (int i = 0; i < 200; i++)
            scene_send(&scene, random_event(&seed, texts));
        causes += scene_finish(&scene)->causes.count;
        scene_close(&scene);
    }
    ck_assert_uint_gt(causes, 1000);
}

START_TEST(periods_survive_jitter_and_missed_turns_and_chance_makes_none)
{
    unsigned imagined = 0;

    for (uint64_t round = 0; round < 200; round++) {
        struct recurrence regular = {0};
        struct recurrence chance = {0};
        uint64_t seed = round;
        uint64_t at_ns = T;

        for (uint64_t i = 0; i < 100; i++) {
            uint64_t tick_ns = T + i * 4 * MS + random_between(&seed, 0, 40 * US);

            if (random_next(&seed) % 5)
                recurrence_add(&regular, tick_ns, tick_ns + US, US);
            at_ns += random_between(&seed, 10 * US, 8 * MS);
            recurrence_add(&chance, at_ns, at_ns + US, US);
        }
        ck_assert_double_eq_tol(recurrence_period_ns(&regular), 4 * MS, 5 * US);
        ck_assert_uint_eq(recurrence_burst_count(&regular, 400 * MS), 0);
        imagined += recurrence_period_ns(&chance) || recurrence_burst_count(&chance, at_ns - T);
    }
    ck_assert_uint_eq(imagined, 0);
}

START_TEST(bursts_are_counted)
{
    struct recurrence recurrence = {0};
    uint64_t seed = 1;

    for (uint64_t burst = 1; burst <= 6; burst++) {
        uint64_t at_ns = burst * 1000 * MS + random_between(&seed, 0, 300 * MS);

        for (int i = 0; i < 10; i++, at_ns += random_between(&seed, 50 * US, 900 * US))
            recurrence_add(&recurrence, at_ns, at_ns + US, US);
        ck_assert_uint_eq(recurrence_burst_count(&recurrence, 10000 * MS), burst);
    }
}

UNIT_SUITE(analysis, totals_cover_all_outliers_and_the_worst_are_kept,
           sums_stay_exact_when_the_median_moves, options_narrow_the_outliers,
           what_the_history_had_to_forget_is_incomplete, any_stream_gives_a_report_that_adds_up,
           periods_survive_jitter_and_missed_turns_and_chance_makes_none, bursts_are_counted)
