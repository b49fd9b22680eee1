/* The report of `count` in each format. */
#pragma once

#include "model/count_result.h"
#include "output/text/report_text.h"

/* The intervals, then the summary. */
void count_text_write(FILE *out, const struct report *report, const struct text_options *options);
int count_json_write(FILE *out, const struct report *report);
int count_csv_write(FILE *out, const struct report *report);

/* Parts of the text, for a count that shows its intervals as they end. The counts are sorted.
 */
void count_text_interval(FILE *out, const struct count_result *result,
                         const struct task_counts *task_counts);
void count_text_summary(FILE *out, const struct report *report);
/* A line for each process or thread. */
void count_text_table(FILE *out, const struct count_result *result,
                      const struct task_counts *task_counts);
