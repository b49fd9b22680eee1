/* Where the ranks of a job were that did not finish, and whom they waited for. */
#pragma once

#include "explain/job/job_log.h"
#include "model/job.h"

/* The ranks that wait in one call. Its causes are the ranks that never arrived. */
struct open_call {
    struct outlier outlier;
    const struct job_site *site;
};

NAMED_VECTOR(open_calls, struct open_call);

/* Fills the job's waits and absences. The caller frees the outliers. */
int hang_explain(const struct job_log *log, struct names *names, struct job *job,
                 struct open_calls *calls);
