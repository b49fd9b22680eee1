/* The life cycle, driven by a source that is made up here. */
#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "explain/analysis.h"
#include "measure/measurement.h"
#include "unit.h"

#define FAST_NS 1000
#define SLOW_NS 50000
#define PER_ROUND 100

static struct {
    struct timed_name *timed;
    char calls[256]; /* a letter for each operation */
    size_t call_count;
    unsigned rounds;
    int read_error;
    uint64_t hang_start_ns;
} fake;

static void called(char letter)
{
    if (fake.call_count + 1 < sizeof(fake.calls))
        fake.calls[fake.call_count++] = letter;
}

static bool is_wanted(UNUSED const struct source_requests *requests)
{
    return true;
}

static bool is_unwanted(UNUSED const struct source_requests *requests)
{
    return false;
}

static int open_fake(const struct source_context *context, void **source)
{
    called('o');
    fake.timed = series_table_find(context->table, "job", 3);
    *source = &fake;
    return 0;
}

static void close_fake(UNUSED void *source)
{
    called('x');
}

/* Each round has one slow iteration. */
static int read_fake(UNUSED void *source, bool is_last)
{
    uint64_t now_ns = clock_now_ns();
    const struct iteration slow = {fake.rounds++, now_ns - SLOW_NS, .end_ns = now_ns, .tid = 7};

    called(is_last ? 'R' : 'r');
    for (int i = 1; i < PER_ROUND; i++)
        histogram_add(timed_name_histogram(fake.timed), FAST_NS);
    histogram_add(timed_name_histogram(fake.timed), SLOW_NS);
    if (fake.hang_start_ns)
        timed_name_note_open(
            fake.timed, &(struct iteration){0, fake.hang_start_ns, .end_ns = now_ns, .tid = 8});
    return fake.read_error ?: timed_name_offer(fake.timed, &slow);
}

static int conclude_fake(UNUSED void *source, bool is_last)
{
    called(is_last ? 'C' : 'c');
    return 0;
}

static const struct source_ops wanted = {"fake",     is_wanted, open_fake,
                                         close_fake, read_fake, .conclude = conclude_fake};
static const struct source_ops unwanted = {"other",    is_unwanted, open_fake,
                                           close_fake, read_fake,   .flags = 0};
static const struct source_ops *const table[] = {&unwanted, &wanted, NULL};

struct bench {
    struct analysis *analysis;
    struct feed feed;
    struct failure failure;
    struct measurement *measurement;
    struct report report;
};

static void begin(struct bench *bench, char **command, uint64_t duration_ns)
{
    struct names *names = names_new(NAMES_DEFAULT_LIMIT);

    fake = (__typeof__(fake)){0};
    *bench =
        (struct bench){.analysis = analysis_new(names, &(struct analysis_options){.top = 1000})};
    bench->feed = (struct feed){analysis_sink(bench->analysis), names};
    const struct measurement_options options = {
        .feed = &bench->feed,
        .failure = &bench->failure,
        .source_table = table,
        .targets.command.argv = command,
        .tracing = TRACING_OFF,
        .pacing = {NS_PER_MS, 20 * NS_PER_MS, 20 * NS_PER_MS},
        .duration_ns = duration_ns};

    ck_assert_int_eq(measurement_open(&options, &bench->measurement), 0);
    ck_assert_int_eq(measurement_begin(bench->measurement), 0);
}

/* Returns the command's status. */
static int run_to_the_end(struct bench *bench)
{
    while (measurement_wait(bench->measurement))
        ck_assert_int_eq(measurement_round(bench->measurement), 0);
    ck_assert_int_eq(measurement_end(bench->measurement, true), 0);
    int status = measurement_close(bench->measurement);

    ck_assert_int_eq(analysis_finish(bench->analysis, &bench->report), 0);
    return status;
}

static void release(struct bench *bench)
{
    report_free(&bench->report);
    analysis_free(bench->analysis);
    names_free(bench->feed.names);
}

START_TEST(a_source_is_opened_read_in_rounds_and_closed)
{
    struct bench bench;

    begin(&bench, NULL, 1);
    ck_assert_str_eq(measurement_source_names(bench.measurement), "fake");
    ck_assert_int_eq(measurement_round(bench.measurement), 0);
    ck_assert_int_eq(measurement_round(bench.measurement), 0);
    ck_assert_int_eq(run_to_the_end(&bench), 0);
    ck_assert_str_eq(fake.calls, "orcrcRCx");

    const struct result *result = bench.report.results.items;
    ck_assert_str_eq(result->series.name, "job");
    ck_assert_uint_eq(result->latency.count, 3ULL * PER_ROUND);
    ck_assert_uint_eq(result->outlier_count, 3);
    ck_assert_uint_eq(result->incomplete_count, 0);
    ck_assert_ptr_nonnull(facts_get(report_facts(&bench.report, PARTICIPANT_LOCAL), FACT_UNTRACED));
    release(&bench);
}

START_TEST(a_second_begin_opens_the_sources_afresh)
{
    struct bench bench;

    begin(&bench, NULL, 1);
    ck_assert_int_eq(measurement_end(bench.measurement, false), 0);
    ck_assert_int_eq(measurement_begin(bench.measurement), 0);
    run_to_the_end(&bench);
    ck_assert_str_eq(fake.calls, "oRCxoRCx");
    release(&bench);
}

START_TEST(full_buffers_hurry_the_rounds_and_empty_ones_slow_them)
{
    struct pacing pacing;

    pacing_start(&pacing, &(struct pacing_limits){NS_PER_MS, 100 * NS_PER_MS, NS_PER_SECOND}, 0,
                 true);
    pacing_plan(&pacing, pacing_due_ns(&pacing), 100, true);
    ck_assert_uint_eq(pacing.period_ns, 5 * NS_PER_MS);
    for (int round = 0; round < 9; round++)
        pacing_plan(&pacing, pacing_due_ns(&pacing), 100, true);
    ck_assert_uint_eq(pacing.period_ns, NS_PER_MS);
    for (int round = 0; round < 9; round++)
        pacing_plan(&pacing, pacing_due_ns(&pacing), 0, round < 6);
    ck_assert_uint_eq(pacing.period_ns, NS_PER_SECOND);
}

START_TEST(a_sources_failure_ends_the_round_and_it_is_still_closed)
{
    struct bench bench;

    begin(&bench, NULL, 0);
    fake.read_error = -EIO;
    ck_assert_int_eq(measurement_round(bench.measurement), -EIO);
    measurement_close(bench.measurement);
    ck_assert_str_eq(fake.calls, "orx");
    release(&bench);
}

START_TEST(it_ends_with_its_command_and_says_how_that_died)
{
    struct bench bench;

    begin(&bench, (char *[]){"sh", "-c", "kill -KILL $$", NULL}, 0);
    ck_assert_int_eq(run_to_the_end(&bench), 128 + SIGKILL);
    ck_assert(text_starts_with(bench.report.notes.items->text, "the command died of signal 9"));
    release(&bench);
}

START_TEST(its_time_ends_a_command_and_what_hangs_is_the_worst_outlier)
{
    struct bench bench;

    begin(&bench, (char *[]){"sleep", "100", NULL}, 30 * NS_PER_MS);
    fake.hang_start_ns = clock_now_ns() - 100 * NS_PER_MS;
    ck_assert_int_eq(run_to_the_end(&bench), 0);
    ck_assert_ptr_nonnull(strstr(bench.report.notes.items->text, "ended it with SIGTERM"));

    const struct result *result = bench.report.results.items;
    ck_assert_uint_eq(result->open_count, 1);
    ck_assert_int_eq(result->outliers.items->state, OUTLIER_OPEN);
    ck_assert_uint_eq(result->outliers.items->duration_ns, result->latency.max);
    release(&bench);
}

UNIT_SUITE(measurement, a_source_is_opened_read_in_rounds_and_closed,
           a_second_begin_opens_the_sources_afresh,
           full_buffers_hurry_the_rounds_and_empty_ones_slow_them,
           a_sources_failure_ends_the_round_and_it_is_still_closed,
           it_ends_with_its_command_and_says_how_that_died,
           its_time_ends_a_command_and_what_hangs_is_the_worst_outlier)
