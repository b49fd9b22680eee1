/* The report of `profile` in each format. */
#pragma once

#include "output/text/report_text.h"

void profile_text_write(FILE *out, const struct report *report, const struct text_options *options);
int profile_json_write(FILE *out, const struct report *report);
int profile_csv_write(FILE *out, const struct report *report);
/* One line for each stack, "process;outer;inner count", as flame graph tools read them. */
int profile_folded_write(FILE *out, const struct report *report);
