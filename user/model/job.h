/* What a report says of an MPI job as a whole. A cost is the sum of what all ranks waited. */
#pragma once

#include "model/report.h"

/* One time that a rank held others up. */
struct job_delay {
    struct culprit culprit; /* its largest */
    uint64_t start_ns;
    uint64_t lost_ns;
    uint64_t cost_ns;
};

/* Ranks wait at this call every time, and not just now and then. */
struct job_imbalance {
    const char *call;
    uint64_t cost_ns;
    uint64_t wait_ns; /* of an average rank, each time */
    uint32_t rank;    /* that waits least */
    uint16_t participant;
};

/* Ranks that were in one call when the job stopped. */
struct job_wait {
    const char *call;
    const char *ranks;   /* "0,2-7" */
    const char *awaited; /* those that never arrived; NULL if unknown */
    uint64_t waited_ns;
    uint32_t count;
};

/* A rank that others waited for, and that was outside MPI itself. */
struct job_absence {
    const char *last_call; /* NULL if the rank left no record */
    struct cause cause;    /* what it was doing; no ns if unknown */
    uint64_t away_ns;
    uint32_t rank;
    uint16_t participant;
    bool has_ended;
};

struct job {
    uint32_t rank_count;
    uint32_t recorded_count;
    uint32_t host_count;
    bool is_finished;
    uint64_t floor_ns;               /* a call counts as late from this much above its usual time */
    struct result overall;           /* the sums and causes of all results; it has no latency */
    VECTOR(struct job_delay) delays; /* the costliest, costliest first */
    VECTOR(struct job_imbalance) imbalances; /* likewise */
    VECTOR(struct job_wait) waits;           /* the largest group first */
    VECTOR(struct job_absence) absences;
};

/* Accepts NULL. */
void job_free(struct job *job);
