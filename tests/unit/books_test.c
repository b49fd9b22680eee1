/*
 * The books close, and views change no totals: generated programs go through the series table and
 * the analysis, and the report is checked against the durations that were generated.
 */
#include "base/random.h"
#include "explain/budget.h"
#include "scene.h"
#include "sources/series_table.h"
#include "unit.h"

#define MAX_ITERATIONS 60000
#define ROUND_ITERATIONS 50
#define THREAD 100

struct program {
    uint64_t durations_ns[MAX_ITERATIONS];
    size_t count;
    uint64_t threshold_ns;    /* 0: from the data */
    unsigned dropped_percent; /* of the slow iterations' records */
};

static struct program program;

/* Up to three phases of their own pace, each with spikes. */
static void generate(uint64_t seed, size_t most)
{
    program = (struct program){.threshold_ns = seed % 3 ? 0 : 1ULL << random_between(&seed, 8, 24),
                               .dropped_percent = seed % 5 ? 0 : 30};
    for (uint64_t phases = random_between(&seed, 1, 3); phases; phases--) {
        uint64_t usual_ns = 1ULL << random_between(&seed, 9, 24);
        uint64_t spike_percent = random_between(&seed, 0, 40);

        for (uint64_t left = random_between(&seed, 1, most / 3); left; left--) {
            uint64_t ns = usual_ns + random_between(&seed, 0, usual_ns / 2);

            if (random_between(&seed, 1, 100) <= spike_percent)
                ns += random_between(&seed, 0, 1ULL << random_between(&seed, 10, 26));
            program.durations_ns[program.count++] = ns;
        }
    }
}

struct played {
    struct names *names;
    struct report report;
    const struct result *result;
};

/* Half of each iteration is a sleep, with one of a few names. */
static void play_iteration(const struct feed *feed, struct timed_name *timed, size_t index,
                           uint64_t start_ns)
{
    uint64_t ns = program.durations_ns[index];
    const struct iteration iteration = {(int64_t)index, start_ns, .end_ns = start_ns + ns,
                                        .tid = THREAD};
    const struct span span = {start_ns, start_ns + ns / 2,
                              names_format(feed->names, "call %zu", index % 3), .tid = THREAD,
                              .kind = KIND_BLOCKED};

    histogram_add(timed_name_histogram(timed), ns);
    if (ns <= timed_name_threshold_ns(timed) || random_mix(index) % 100 < program.dropped_percent)
        return;
    timed_name_offer(timed, &iteration);
    sink_send(&feed->sink, &(struct event){EVENT_SPAN, .span = span});
}

static struct played play(struct analysis_options options)
{
    struct played played = {.names = names_new(NAMES_DEFAULT_LIMIT)};
    struct analysis *analysis = analysis_new(played.names, &options);
    const struct feed feed = {analysis_sink(analysis), played.names};
    struct series_table *table = series_table_new(
        &(struct series_table_options){feed, program.threshold_ns, .always_sent_ns = 500 * US});
    struct timed_name *timed = series_table_find(table, "job", 3);
    uint64_t now_ns = 1ULL << 55; /* ahead of the clock, so that no span counts as forgotten */

    for (size_t i = 0; i < program.count; now_ns += program.durations_ns[i++]) {
        play_iteration(&feed, timed, i, now_ns);
        if (i % ROUND_ITERATIONS != ROUND_ITERATIONS - 1)
            continue;
        series_table_flush(table, false, NULL);
        series_table_sync(table);
    }
    series_table_flush(table, true, NULL);
    series_table_sync(table);
    series_table_free(table);
    ck_assert_int_eq(analysis_finish(analysis, &played.report), 0);
    analysis_free(analysis);
    assert_report_adds_up(&played.report);
    played.result = played.report.results.items;
    return played;
}

static void release(struct played *played)
{
    report_free(&played->report);
    names_free(played->names);
}

static void check_against_the_truth(const struct result *result, uint64_t seed)
{
    uint64_t threshold_ns = result->series.threshold_ns;
    uint64_t above = 0;
    uint64_t near = 0; /* in the threshold's own bucket, where a histogram cannot tell */
    uint64_t excess_ns = 0;
    uint64_t duration_ns = 0;

    for (size_t i = 0; i < program.count; i++) {
        uint64_t ns = program.durations_ns[i];

        if (ns <= threshold_ns)
            continue;
        above++;
        near += histogram_bucket_of(ns) / 2 == histogram_bucket_of(threshold_ns) / 2;
        excess_ns += SATURATING_SUB(ns, result->latency.p50);
        duration_ns += ns;
    }
    /* What lacks its record is known to a bucket's width, which is under 1%. */
    uint64_t tolerance_ns = result->incomplete_count || program.dropped_percent
                                ? duration_ns / 100 + near * 2 * threshold_ns
                                : duration_ns / 100000;
    ck_assert_msg(result->latency.count == program.count && result->outlier_count <= above &&
                      result->outlier_count + (program.dropped_percent ? near : 0) >= above,
                  "seed %lu: %lu outliers of %lu", seed, result->outlier_count, above);
    ck_assert_msg(MAX(excess_ns, result->excess_ns) - MIN(excess_ns, result->excess_ns) <=
                      tolerance_ns,
                  "seed %lu: lost %lu ns of %lu", seed, result->excess_ns, excess_ns);
    ck_assert_msg(!above || result->outliers.items->duration_ns == result->latency.max,
                  "seed %lu: worst is not max", seed);
}

static void check_same_totals(const struct result *a, const struct result *b, uint64_t seed)
{
    bool same =
        a->outlier_count == b->outlier_count && a->excess_ns == b->excess_ns &&
        a->unexplained_ns == b->unexplained_ns && a->unexplained_count == b->unexplained_count &&
        a->incomplete_count == b->incomplete_count &&
        a->series.threshold_ns == b->series.threshold_ns && a->causes.count == b->causes.count;

    for (size_t i = 0; same && i < a->causes.count; i++) {
        const struct cause_total *first = &a->causes.items[i];
        const struct cause_total *second = &b->causes.items[i];

        same = !culprit_compare(&first->culprit, &second->culprit) && first->ns == second->ns &&
               first->count == second->count && first->worst_ns == second->worst_ns;
    }
    ck_assert_msg(same, "seed %lu: --top changes the totals", seed);
}

START_TEST(the_outliers_are_the_iterations_above_the_printed_threshold_whatever_is_kept)
{
    for (uint64_t seed = 1; seed <= 120; seed++) {
        /* Some have more candidates than there is room for. */
        generate(seed, seed % 20 ? 3000 : MAX_ITERATIONS);
        struct played few = play((struct analysis_options){.top = 1});
        struct played all = play((struct analysis_options){.top = MAX_ITERATIONS});

        check_against_the_truth(few.result, seed);
        check_same_totals(few.result, all.result, seed);
        release(&few);
        release(&all);
    }
}

START_TEST(a_higher_threshold_leaves_exactly_the_iterations_above_it)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        generate(seed, 3000);
        struct played narrowed =
            play((struct analysis_options){.top = 5, .threshold_ns = (1U << 22) - 1});

        ck_assert_uint_ge(narrowed.result->series.threshold_ns, (1U << 22) - 1);
        check_against_the_truth(narrowed.result, seed);
        release(&narrowed);
    }
}

static struct scene scene;

static void open_marked(uint64_t median_ns)
{
    scene_open(&scene,
               (struct series){
                   .threshold_ns = 2 * median_ns, .median_ns = median_ns, .shape = SHAPE_MARKED},
               (struct analysis_options){0});
}

START_TEST(what_was_usual_in_a_slow_start_is_blamed_once_the_median_has_fallen)
{
    open_marked(20 * MS);
    scene_snapshot(&scene, 20 * MS);
    for (int64_t i = 0; i < 50; i++) {
        uint64_t start_ns = SCENE_START + (uint64_t)i * 21 * MS;

        scene_span(&scene, PARTICIPANT_LOCAL, KIND_BLOCKED, "read", start_ns, start_ns + 20 * MS);
        scene_iteration(&scene, PARTICIPANT_LOCAL, i, start_ns, start_ns, start_ns + 20 * MS,
                        ITERATION_SLOW | ITERATION_REFERENCE);
        scene_sync(&scene, PARTICIPANT_LOCAL, INT64_MIN, 0);
    }
    scene.series = (struct series){.threshold_ns = 2 * US, .median_ns = US, .shape = SHAPE_MARKED};
    scene_send(&scene, (struct event){EVENT_SERIES, .series = scene.series});
    const struct result *result = scene_finish(&scene);

    ck_assert_uint_eq(result->outlier_count, 50);
    ck_assert_uint_eq(result->causes.items->ns, 50 * (20 * MS - US));
    scene_close(&scene);
}

START_TEST(an_open_iteration_counts_once_whether_or_not_its_end_follows)
{
    for (uint64_t ends = 0; ends <= 1; ends++) {
        open_marked(US);
        scene_add(&scene, PARTICIPANT_LOCAL,
                  (struct span){SCENE_START, SCENE_START + MS, "futex", .flags = SPAN_OPEN,
                                .kind = KIND_BLOCKED});
        scene_iteration(&scene, PARTICIPANT_LOCAL, 3, SCENE_START, SCENE_START, SCENE_START + MS,
                        ITERATION_OPEN);
        scene_sync(&scene, PARTICIPANT_LOCAL, INT64_MIN, 0);
        if (ends) {
            scene_add(&scene, PARTICIPANT_LOCAL,
                      (struct span){SCENE_START, SCENE_START + 2 * MS, "futex", .source = "owner",
                                    .kind = KIND_BLOCKED});
            scene_iteration(&scene, PARTICIPANT_LOCAL, 3, SCENE_START, SCENE_START,
                            SCENE_START + 2 * MS, ITERATION_SLOW);
        }
        const struct result *result = scene_finish(&scene);

        ck_assert_uint_eq(result->outlier_count, 1);
        ck_assert_uint_eq(result->open_count, !ends);
        ck_assert_uint_eq(result->causes.count, 1);
        ck_assert_uint_eq(result->causes.items->ns, (1 + ends) * MS - US);
        scene_close(&scene);
    }
}

START_TEST(no_budget_passes_on_missing_evidence)
{
    struct budgets generous = {0};

    ck_assert_int_eq(budgets_parse(&generous, "max=1h"), 0);
    for (int reason = -1; reason < LOSS_REASON_COUNT; reason++) {
        open_marked(US);
        if (reason >= 0)
            scene_send(&scene, (struct event){EVENT_LOSS, .loss = {0, 0, 1, (uint8_t)reason}});
        scene_finish(&scene);
        bool is_harmless =
            reason < 0 || reason == LOSS_PROGRAM_SKIPPED || reason == LOSS_SWITCH_MISSED;

        ck_assert_int_eq(budgets_met(&generous, &scene.report), is_harmless);
        ck_assert_int_eq(!strcmp(losses_describe(&scene.report.losses).text, "no events lost"),
                         reason < 0);
        scene_close(&scene);
    }
}

UNIT_SUITE(books, the_outliers_are_the_iterations_above_the_printed_threshold_whatever_is_kept,
           a_higher_threshold_leaves_exactly_the_iterations_above_it,
           what_was_usual_in_a_slow_start_is_blamed_once_the_median_has_fallen,
           an_open_iteration_counts_once_whether_or_not_its_end_follows,
           no_budget_passes_on_missing_evidence)
