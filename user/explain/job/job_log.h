/* All that the nodes have told of an MPI job, gathered from their rows. */
#pragma once

#include "model/job_rows.h"
#include "model/report.h"
#include "mpi_region.h"

#define JOB_NONE UINT32_MAX

struct job_step {
    uint64_t start_ns; /* on its node's clock */
    uint64_t ns;
    uint64_t usual_ns;
    uint64_t channel;
    uint64_t sequence;
    uint64_t member_sum; /* of their ranks; 0 if unknown */
    uint32_t member_count;
    uint32_t peer; /* or JOB_NONE */
    uint32_t tid;
    uint32_t first_cause;
    /* These three are the join's. */
    uint32_t meeting;
    uint32_t first_part;
    uint8_t part_count;
    uint8_t progress;
    uint16_t site;
    uint8_t cause_count;
    uint8_t type;
    uint8_t flags;
    bool is_incomplete;
};

struct job_rank {
    VECTOR(struct job_step) steps;
    struct mpi_meeting meeting; /* of the call that it is in */
    struct mpi_members members;
    struct cause *doing; /* when it was last away from MPI for long; may be NULL */
    uint64_t longest_usual_ns;
    uint64_t seen_ns;
    uint64_t since_ns;
    uint16_t node;
    uint16_t site;
    bool is_known;
    bool is_unsure;
    bool is_in_call;
    bool has_ended;
};

struct job_site {
    const char *call;
    const char *place; /* may be NULL */
    uint64_t numbers[SITE_MAX_NS + 1];
    VECTOR(struct job_bucket {
        uint64_t count;
        uint32_t bucket;
    })
    buckets;
};

struct job_node {
    VECTOR(struct job_site) sites;
    uint64_t origin_ns;
    uint64_t now_ns;
    bool is_finished;
};

/* Zeroed means that there is no job. */
struct job_log {
    VECTOR(struct job_rank) ranks; /* by number */
    VECTOR(struct job_node) nodes; /* by participant */
    struct cause_list causes;
    size_t step_count;
    uint32_t rank_count;
    uint64_t floor_ns;     /* the highest of any node */
    const struct hop *hop; /* these two belong to the next cause */
    const struct root *root;
};

/* Where a step is. */
struct step_ref {
    uint32_t rank;
    uint32_t index;
};

bool job_log_wants(const struct row *row);
/* Trusts nothing in the row. What makes no sense or finds no room goes into the report's losses. */
int job_log_add(struct job_log *log, const struct row *row, struct report *report);
void job_log_free(struct job_log *log);

/* An instant of a rank, on the clock of the job's first node. */
uint64_t job_log_instant(const struct job_log *log, uint32_t rank, uint64_t ns);
/* Any number is safe. */
const struct job_site *job_log_site(const struct job_log *log, uint32_t rank, uint16_t site);
/* "MPI_Allreduce in solve (cg.c:41)" */
const char *job_site_name(const struct job_site *site, struct names *names);

static inline struct job_step *job_log_step(const struct job_log *log, struct step_ref ref)
{
    return &log->ranks.items[ref.rank].steps.items[ref.index];
}

static inline uint64_t job_step_excess_ns(const struct job_step *step)
{
    return SATURATING_SUB(step->ns, step->usual_ns);
}
