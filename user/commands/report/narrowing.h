/* Which of a recording's outliers a report is to cover. */
#pragma once

#include "explain/analysis.h"
#include "measure/outline.h"

/* A time into the run, or an instant of the recorded clock. */
struct moment {
    uint64_t ns;
    bool given;
    bool absolute;
};

/* Zeroed covers everything. */
struct narrowing {
    struct moment from;
    struct moment to;
    uint64_t threshold_ns;
    uint32_t kinds;
    const char *culprit;
    bool one_iteration;
    int64_t iteration;
};

bool narrowing_is_open(const struct narrowing *narrowing);

/* These refuse, with a logged error, what the recording cannot answer. */
int narrowing_apply(const struct narrowing *narrowing, const struct recording *recording,
                    const struct outline *outline, struct analysis_options *options);
int narrowing_check(const struct analysis_options *options, const struct recording *recording,
                    const struct report *report);

/* Tells the report what it covers, so that nobody takes it for the whole. */
int narrowing_send(const struct narrowing *narrowing, const struct analysis_options *options,
                   const struct feed *feed);
