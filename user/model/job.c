#include "model/job.h"

void job_free(struct job *job)
{
    if (!job)
        return;
    result_free(&job->overall);
    vector_free(&job->delays);
    vector_free(&job->imbalances);
    vector_free(&job->waits);
    vector_free(&job->absences);
    free(job);
}
