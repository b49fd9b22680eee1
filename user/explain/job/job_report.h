/* The report of an MPI job: one result for each place that calls MPI, and the sums over all. */
#pragma once

#include "explain/analysis.h"
#include "explain/job/job_log.h"

/* The report has its participants, and no results yet. */
int job_report_fill(struct job_log *log, const struct analysis_options *options,
                    struct names *names, struct report *report);
