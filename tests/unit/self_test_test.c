#include "commands/doctor/self_test/self_test.h"

#include <stdio.h>

#include "commands/doctor/self_test/scoring.h"
#include "flags/commands.h"
#include "unit.h"

static const struct expected_culprit hog = {.kind = "preempt", .name = "injector", .side = "local"};

/* Scores `count` injections, each of which met one outlier with the given causes. */
static void add(struct score *score, const struct expected_culprit *expected, int count,
                int start_ns, int excess_ns, const char *causes)
{
    struct window injected = {10000, 11000};
    char text[1024];

    snprintf(text, sizeof(text),
             "{'results': [{'outliers': [{'start_ns': %d, 'duration_ns': %d, 'excess_ns': %d, "
             "'causes': [%s]}]}]}",
             start_ns, excess_ns, excess_ns, causes);
    json_object *document = json_tokener_parse(text);
    ck_assert_ptr_nonnull(document);
    for (; count; count--)
        ck_assert_int_eq(score_add(score, expected, &injected, 1, document), 0);
    json_object_put(document);
    score_conclude(score);
}

#define CAUSE(kind, name, side, ns)                                                                \
    "{'kind': '" kind "', 'name': '" name "', 'side': '" side "', 'source': null, 'ns': " #ns "}"
#define BY_HOG(ns) CAUSE("preempt", "injector", "local", ns)

static enum self_test_outcome outcome_of(const struct expected_culprit *expected, int start_ns,
                                         int excess_ns, const char *causes)
{
    struct score score = {0};

    add(&score, expected, 20, start_ns, excess_ns, causes);
    vector_free(&score.time_errors);
    return score.row.outcome;
}

START_TEST(a_verdict_needs_the_right_culprit_side_and_time)
{
    ck_assert_int_eq(outcome_of(&hog, 9990, 1020, BY_HOG(1010)), SELF_TEST_RIGHT);
    ck_assert_int_eq(outcome_of(&hog, 9990, 1020, CAUSE("preempt", "injector", "remote", 1010)),
                     SELF_TEST_WRONG);
    ck_assert_int_eq(outcome_of(&hog, 9990, 1500, BY_HOG(700) "," CAUSE("stall", "", "local", 800)),
                     SELF_TEST_WRONG);
    ck_assert_int_eq(outcome_of(&hog, 9990, 1020, BY_HOG(300)), SELF_TEST_WRONG);
    ck_assert_int_eq(outcome_of(&hog, 9990, 1020, ""), SELF_TEST_WRONG);
    /* An outlier at another time does not count, so the injection was missed. */
    ck_assert_int_eq(outcome_of(&hog, 10900, 1020, BY_HOG(1010)), SELF_TEST_WRONG);
    ck_assert_int_eq(outcome_of(&hog, 9990, 5000, BY_HOG(1010)), SELF_TEST_TOO_NOISY);
    ck_assert_int_eq(outcome_of(&hog, 9990, 1020, CAUSE("preempt", "cron", "local", 1010)),
                     SELF_TEST_TOO_NOISY);
}
END_TEST

START_TEST(a_window_that_something_stretched_is_not_judged)
{
    struct window windows[] = {{0, 9000}, {10000, 11000}, {20000, 21100}, {30000, 31900}};
    struct score score = {0};

    ck_assert_int_eq(score_add(&score, &hog, windows, ARRAY_SIZE(windows), NULL), 0);
    ck_assert_uint_eq(score.row.swamped, 1);
    ck_assert_uint_eq(score.row.wrong, 3);
    vector_free(&score.time_errors);
}
END_TEST

START_TEST(an_injection_into_a_loop_that_is_not_timed_is_not_judged)
{
    struct window windows[] = {{0, 1000}, {10000, 11000}, {20000, 21000}};
    json_object *document = json_tokener_parse(
        "{'results': [{'start_ns': 5000, 'pauses': [{'start_ns': 10900, 'end_ns': 15000}]}]}");
    struct score score = {0};

    ck_assert_int_eq(score_add(&score, &hog, windows, ARRAY_SIZE(windows), document), 0);
    ck_assert_uint_eq(score.row.swamped, 2);
    ck_assert_uint_eq(score.row.wrong, 1);
    vector_free(&score.time_errors);
    json_object_put(document);
}
END_TEST

START_TEST(a_decoy_must_get_no_blame)
{
    const struct expected_culprit decoy = {.name = "injector", .is_decoy = true};

    ck_assert_int_eq(outcome_of(&decoy, 9990, 5000, CAUSE("stall", "", "local", 5000)),
                     SELF_TEST_RIGHT);
    ck_assert_int_eq(outcome_of(&decoy, 9990, 900, CAUSE("stall", "", "local", 890) "," BY_HOG(10)),
                     SELF_TEST_WRONG);
}
END_TEST

START_TEST(one_wrong_verdict_in_five_is_the_limit_and_sets_the_exit_status)
{
    struct score score = {0};
    struct self_test_row rows[] = {{.outcome = SELF_TEST_NOT_RUN}, {0}};

    add(&score, &hog, 16, 9990, 1020, BY_HOG(1010));
    add(&score, &hog, 4, 9990, 1020, CAUSE("irq", "eth0", "local", 1010));
    rows[1] = score.row;
    ck_assert_int_eq(self_test_status(&(struct self_test_rows){rows + 1, 1, 1}), EXIT_FINE);
    ck_assert_int_eq(self_test_status(&(struct self_test_rows){rows, 2, 2}), EXIT_FAILED);
    add(&score, &hog, 1, 9990, 1020, CAUSE("irq", "eth0", "local", 1010));
    rows[1] = score.row;
    ck_assert_int_eq(self_test_status(&(struct self_test_rows){rows, 2, 2}), EXIT_OVER_BUDGET);
    ck_assert_str_eq(score.row.remark, "blamed local irq eth0 for an injection of 1.00 us");
    vector_free(&score.time_errors);
}
END_TEST

UNIT_SUITE(self_test, a_verdict_needs_the_right_culprit_side_and_time,
           a_window_that_something_stretched_is_not_judged,
           an_injection_into_a_loop_that_is_not_timed_is_not_judged, a_decoy_must_get_no_blame,
           one_wrong_verdict_in_five_is_the_limit_and_sets_the_exit_status)
