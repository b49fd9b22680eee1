/* All calls of a job by their place in the program: their times, and their steady imbalance. */
#pragma once

#include "explain/job/job_log.h"
#include "model/job.h"

struct site_results {
    struct report *report;
    struct names *names;
    struct map by_name;
};

/* Gives each place that has calls a result with its latency, and the job its imbalances. */
int site_results_fill(struct site_results *results, const struct job_log *log);
/* Its place in the report, or -ENOMEM. It is added if it is missing. */
int site_results_find(struct site_results *results, const struct job_site *site);
