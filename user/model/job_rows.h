/*
 * What a node knows of an MPI job, as rows of a recording. Column 0 of each is the node's
 * participant. Instants are on that node's clock. The numbers are in recordings: only append.
 */
#pragma once

#include "model/event.h"

#define JOB_TRANSPORT "mpi"
#define JOB_TABLE_PREFIX "mpi."
#define FACT_JOB "mpi.job"        /* the same on all of its nodes */
#define FACT_JOB_NODE "mpi.first" /* the rank that came first to the node's collector */
#define FACT_JOB_PROGRAM "mpi.program"
#define FACT_JOB_LIBRARY "mpi.library"
#define JOB_NODE 0

/* Sent every second. The last one holds, as for all tables but steps and causes. */
#define JOB_NODES "mpi.node"
enum {
    NODE_RANK_COUNT = 1, /* of the job */
    NODE_ORIGIN_NS,      /* the end of MPI_Init */
    NODE_NOW_NS,
    NODE_FLOOR_NS,
    NODE_IS_FINISHED, /* all ranks reached MPI_Finalize */
};

#define JOB_RANKS "mpi.rank"
enum {
    RANK_NUMBER = 1,
    RANK_PID,
    RANK_LONGEST_USUAL_NS,
    RANK_IS_UNSURE, /* it has missed calls, so its sequences may be off */
    RANK_SEEN_NS,
    RANK_IS_IN_CALL,
    RANK_SITE,
    RANK_SINCE_NS,
    RANK_HAS_ENDED,
    RANK_MEETING, /* and the columns after it */
};

/* From RANK_MEETING or STEP_MEETING on, as in struct mpi_meeting and struct mpi_members. */
enum {
    MEETING_CHANNEL,
    MEETING_SEQUENCE,
    MEETING_PEER, /* plus 1 */
    MEETING_FLAGS,
    MEETING_FIRST,
    MEETING_STRIDE,
    MEETING_COUNT,
};

/* Each rank's are in order, and count from 0. */
#define JOB_STEPS "mpi.step"
enum {
    STEP_RANK = 1,
    STEP_TYPE,
    STEP_START_NS,
    STEP_NS,
    STEP_USUAL_NS,
    STEP_TID,
    STEP_SITE,
    STEP_MEETING,
};

/* The texts are a cause's name, detail, source and stack; or a hop's comm and wait. */
#define JOB_CAUSES "mpi.cause"
enum {
    CAUSE_RANK = 1,
    CAUSE_STEP, /* or CAUSE_STEP_NOW */
    CAUSE_ROLE,
    CAUSE_START_NS,
    CAUSE_NS,
    CAUSE_TRACED_NS,
    CAUSE_KIND,
    CAUSE_MECHANISM,
    CAUSE_PID,
    CAUSE_TID,
    CAUSE_CPU,
    CAUSE_IS_SELF,
    CAUSE_IS_SAMPLED,
    CAUSE_ADDRESS,
};

/* What a rank is doing that has been away from MPI for long. */
#define CAUSE_STEP_NOW UINT32_MAX

/* The hops and the root of a cause come before it. */
enum job_cause_role {
    ROLE_OF_CAUSE,
    ROLE_OF_ROOT,
    ROLE_OF_HOP,
    ROLE_OF_LOST_EVIDENCE,
};

/* All of a node's calls at one site. The texts are the call and its place in the program. */
#define JOB_SITES "mpi.site"
enum {
    SITE_NUMBER = 1,
    SITE_SIZE_CLASS,
    SITE_MEMBER_COUNT,
    SITE_IS_SYNC,
    SITE_RANK_COUNT, /* that have made many calls here; the next four are of those alone */
    SITE_STEADY_CALLS,
    SITE_USUAL_SUM_NS, /* each call at its rank's median */
    SITE_LEAST_USUAL_NS,
    SITE_LEAST_RANK,
    SITE_MIN_NS,
    SITE_MAX_NS,
};

/* A part of a site's histogram. The site's row before it has emptied that. */
#define JOB_TIMES "mpi.times"
enum {
    TIMES_SITE = 1,
    TIMES_FIRST_BUCKET,
    TIMES_COUNTS,
};
