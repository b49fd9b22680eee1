/* The one-screen report. */
#pragma once

#include <stdio.h>

#include "model/report.h"

struct text_options {
    bool colour;
    size_t outliers; /* how many of the worst to break down */
    bool all_causes;
};

/* Colour only on a terminal, and not under NO_COLOR. */
bool text_wants_colour(FILE *out);

void report_text_write(FILE *out, const struct report *report, const struct text_options *options);
/* An outlier's causes and then its whole timeline, blamed or not. */
void report_text_write_timeline(FILE *out, const struct report *report, const struct result *result,
                                const struct outlier *outlier, const struct text_options *options);
