/* What a narrowed report covers. It travels in the report's facts, so every format sees it. */
#pragma once

#include "model/report.h"

struct scope {
    /* These follow "outliers": "from 1.00 s into the run with a part for timer". NULL for all. */
    const char *words;
    uint64_t from_ns; /* 0 leaves each open */
    uint64_t to_ns;
};

int scope_send(const struct feed *feed, const struct scope *scope);
struct scope scope_of(const struct report *report);

struct covered {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t ns; /* without the loop's pauses: what lost time is divided by */
};

/* The time of a result, or of all of them, that lies in the report's scope. */
struct covered scope_of_result(const struct report *report, const struct result *result);
struct covered scope_of_results(const struct report *report);

#define SCOPE_TEST_SIZE 128

/* A text that is equal for round trips whose medians should be. NULL if there are none such. */
const char *scope_of_test(const struct report *report, const struct result *result, char *out,
                          size_t size);
