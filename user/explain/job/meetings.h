/* Joins the steps of all ranks by channel and sequence. No clock takes part. */
#pragma once

#include "explain/job/job_log.h"

#define NO_STEP ((struct step_ref){JOB_NONE, JOB_NONE})

struct attendance {
    uint64_t channel;
    uint64_t sequence;
    struct step_ref step;
};

/* One collective call, or one message. Its steps are in order of rank. */
struct meeting {
    uint32_t first;
    uint32_t count;
    uint32_t waiter_count;   /* ranks whose call was long */
    uint64_t waiter_sum;     /* of their numbers */
    struct step_ref longest; /* of those calls, */
    struct step_ref shortest;
    struct step_ref most_held; /* and the one that was held up longest at its end */
    struct step_ref last;      /* the arrival that the others waited for */
    uint64_t last_stay_ns;
    bool has_sought_last;
};

struct meetings {
    VECTOR(struct attendance) attendances;
    VECTOR(struct meeting) list; /* by channel and sequence */
};

/* Also sets each step's `meeting`. */
int meetings_join(struct meetings *meetings, struct job_log *log);
void meetings_free(struct meetings *meetings);

/* The call that a step of MPI_STEP_ALSO belongs to; else the step itself. */
struct step_ref call_of(const struct job_log *log, struct step_ref step);
/* All that is known to have taken a step's time. */
uint64_t step_caused_ns(const struct job_log *log, const struct job_step *step);

static inline bool is_step(struct step_ref step)
{
    return step.rank != JOB_NONE;
}
