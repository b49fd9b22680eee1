#include "commands/doctor/self_test/scoring.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "base/macros.h"
#include "base/text.h"

#define FEWEST_JUDGED 10
/* Noise spoils single injections, and a fault in whylat spoils most. */
#define TOLERATED_WRONG_PART 5
#define TOLERATED_TIME_ERROR 0.5

struct blame {
    char culprit[200];
    uint64_t ns;
    bool expected;
    bool other_task; /* of the host, and not of the test */
};

struct spike {
    uint64_t excess_ns;
    VECTOR(struct blame) blames;
};

static uint64_t length_of(struct window window)
{
    return window.end_ns > window.start_ns ? window.end_ns - window.start_ns : 1;
}

static const char *text_of(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

static uint64_t number_of(json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

/* NULL past the end, or if there is no such array. */
static json_object *item_of(json_object *object, const char *key, size_t index)
{
    json_object *array = json_object_object_get(object, key);

    return json_object_is_type(array, json_type_array) ? json_object_array_get_idx(array, index)
                                                       : NULL;
}

static bool holds(json_object *cause, const char *key, const char *wanted)
{
    return !wanted || strstr(text_of(cause, key), wanted);
}

static int add_blame(struct spike *spike, const struct expected_culprit *expected,
                     json_object *cause)
{
    const char *source = text_of(cause, "source");
    struct blame blame = {.ns = number_of(cause, "ns"),
                          .expected = holds(cause, "kind", expected->kind) &&
                                      holds(cause, "name", expected->name) &&
                                      holds(cause, "source", expected->source) &&
                                      holds(cause, "side", expected->side)};

    blame.other_task = holds(cause, "kind", "preempt") && !holds(cause, "name", INJECT_TASK_NAME);
    snprintf(blame.culprit, sizeof(blame.culprit), "%s %s %s%s%s", text_of(cause, "side"),
             text_of(cause, "kind"), text_of(cause, "name"), *source ? " from " : "", source);
    vector_for_each (known, &spike->blames) {
        if (text_equal(known->culprit, blame.culprit)) {
            known->ns += blame.ns;
            return 0;
        }
    }
    return vector_push(&spike->blames, blame);
}

/* At least half of the shorter one lies in the other. */
static bool coincide(struct window window, json_object *outlier)
{
    uint64_t start_ns = number_of(outlier, "start_ns");
    uint64_t duration_ns = number_of(outlier, "duration_ns");
    uint64_t from_ns = MAX(window.start_ns, start_ns);
    uint64_t to_ns = MIN(window.end_ns, start_ns + duration_ns);

    return to_ns > from_ns && 2 * (to_ns - from_ns) >= MIN(duration_ns, length_of(window));
}

/* The loop is not timed before its first iteration, nor while it pauses for the collector. */
static bool was_timed(struct window window, json_object *document)
{
    json_object *result = item_of(document, "results", 0);
    json_object *pause = NULL;

    for (size_t i = 0; (pause = item_of(result, "pauses", i)); i++)
        if (number_of(pause, "start_ns") < window.end_ns &&
            number_of(pause, "end_ns") > window.start_ns)
            return false;
    return window.start_ns >= number_of(result, "start_ns");
}

static int find_spike(struct spike *spike, const struct expected_culprit *expected,
                      struct window window, json_object *document)
{
    json_object *result = item_of(document, "results", 0);
    json_object *outlier = NULL;
    json_object *cause = NULL;

    for (size_t i = 0; (outlier = item_of(result, "outliers", i)); i++) {
        if (!coincide(window, outlier))
            continue;
        spike->excess_ns += number_of(outlier, "excess_ns");
        for (size_t j = 0; (cause = item_of(outlier, "causes", j)); j++)
            if (add_blame(spike, expected, cause))
                return -ENOMEM;
    }
    return 0;
}

static int judge(struct score *score, const struct expected_culprit *expected,
                 const struct spike *spike, uint64_t length_ns)
{
    struct blame top = {.culprit = "nothing"};
    uint64_t expected_ns = 0;

    vector_for_each (blame, &spike->blames) {
        expected_ns += blame->expected ? blame->ns : 0;
        if (blame->ns > top.ns && (blame->expected || !expected->is_decoy))
            top = *blame;
    }
    /* An injection does little to a loop that another task keeps off its CPU anyway. */
    if (top.other_task && !top.expected) {
        score->row.swamped++;
        snprintf(score->row.remark, sizeof(score->row.remark), "disturbed by %s", top.culprit);
        return 0;
    }
    if (expected->is_decoy ? !expected_ns : top.expected) {
        score->row.right++;
    } else {
        score->row.wrong++;
        snprintf(score->row.remark, sizeof(score->row.remark), "blamed %s for an injection of %s",
                 top.culprit, format_duration(length_ns).text);
    }
    if (expected->is_decoy || expected->untimed)
        return 0;
    return vector_push(&score->time_errors, (double)expected_ns / (double)length_ns - 1);
}

static int shortest_first(const void *left, const void *right)
{
    return COMPARE(length_of(*(const struct window *)left),
                   length_of(*(const struct window *)right));
}

int score_add(struct score *score, const struct expected_culprit *expected, struct window *windows,
              size_t count, json_object *document)
{
    int error = 0;

    qsort(windows, count, sizeof(*windows), shortest_first);
    for (size_t i = 0; i < count && !error; i++) {
        uint64_t length_ns = length_of(windows[i]);
        struct spike spike = {0};

        error = find_spike(&spike, expected, windows[i], document);
        /* Where something else took most of the window or of the delay, the truth is unknown. */
        bool swamped =
            length_ns > 2 * length_of(windows[count / 4]) || spike.excess_ns > 2 * length_ns;

        if ((swamped && !expected->is_decoy) || !was_timed(windows[i], document))
            score->row.swamped++;
        else
            error = error ?: judge(score, expected, &spike, length_ns);
        vector_free(&spike.blames);
    }
    return error;
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

void score_conclude(struct score *score)
{
    struct self_test_row *row = &score->row;
    uint32_t judged = row->right + row->wrong;

    vector_sort(&score->time_errors, by_value);
    row->timed = score->time_errors.count > 0;
    if (row->timed)
        row->time_error = score->time_errors.items[score->time_errors.count / 2];
    if (judged < FEWEST_JUDGED)
        row->outcome = SELF_TEST_TOO_NOISY;
    else if (row->wrong * TOLERATED_WRONG_PART > judged ||
             fabs(row->time_error) > TOLERATED_TIME_ERROR)
        row->outcome = SELF_TEST_WRONG;
    else
        row->outcome = SELF_TEST_RIGHT;
}
