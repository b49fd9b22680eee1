/* How the verdicts of `doctor --self-test` compare with the causes that it injected. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum self_test_outcome {
    SELF_TEST_RIGHT,
    SELF_TEST_WRONG,
    SELF_TEST_TOO_NOISY, /* other delays swamped most injections */
    SELF_TEST_NOT_RUN,
};

struct self_test_row {
    const char *name;
    const char *expected; /* the verdict that the injection deserves */
    char remark[320];     /* the last wrong verdict, or why it did not run; outside text */
    enum self_test_outcome outcome;
    uint32_t right;
    uint32_t wrong;
    uint32_t swamped;
    bool timed;
    double time_error; /* the median of blamed time / true time - 1 */
};

NAMED_VECTOR(self_test_rows, struct self_test_row);

static inline const char *self_test_outcome_name(enum self_test_outcome outcome)
{
    static const char *const names[] = {[SELF_TEST_RIGHT] = "right",
                                        [SELF_TEST_WRONG] = "wrong",
                                        [SELF_TEST_TOO_NOISY] = "too noisy",
                                        [SELF_TEST_NOT_RUN] = "not run"};

    return names[outcome];
}
