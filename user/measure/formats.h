/* Which writers present a report: those of the command that measured it. */
#pragma once

#include <stdio.h>

#include "output/text/report_text.h"

struct report_writers {
    const char *command;
    void (*text)(FILE *out, const struct report *report, const struct text_options *options);
    int (*json)(FILE *out, const struct report *report);
    int (*csv)(FILE *out, const struct report *report);
    int (*folded)(FILE *out, const struct report *report); /* may be NULL */
};

const struct report_writers *formats_writers(const struct report *report);
/* Whether it has iterations and outliers, as those of `run`, `trace` and `watch` do. */
bool formats_has_latency(const struct report *report);
