/* The outliers of `run`, `trace` and `watch` as a table. */
#pragma once

#include <stdio.h>

#include "model/report.h"
#include "output/csv/csv.h"

/* One row for each cause of each kept outlier, and one for its unexplained time. */
int report_csv_write(FILE *out, const struct report *report);
/* The cells name, detail, source and self. */
void report_csv_culprit(struct csv *csv, const struct culprit *culprit);
