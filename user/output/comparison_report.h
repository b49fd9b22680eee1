/* A comparison of two runs in each format. */
#pragma once

#include <stdio.h>

#include "model/comparison.h"
#include "output/text/report_text.h"

void comparison_text_write(FILE *out, const struct comparison *comparison,
                           const struct text_options *options);
int comparison_json_write(FILE *out, const struct comparison *comparison);
/* One row for each figure and each cause. */
int comparison_csv_write(FILE *out, const struct comparison *comparison);
int comparison_html_write(FILE *out, const struct comparison *comparison);
