/*
 * Follows each long call back to the step in which the time was first lost. A wait is never a
 * cause: it is split among the delays that the late rank brought with it, and that the waiting
 * rank had not yet waited for.
 */
#pragma once

#include "explain/job/meetings.h"

enum part_type {
    PART_LOST,   /* the step's own rank lost it: in a stretch, or held up at the end of a call */
    PART_LATE,   /* `late_rank` came last to the call, and told of no delay */
    PART_FABRIC, /* nobody was late for the call */
    PART_UNKNOWN,
};

/* A part of one call's excess. */
struct part {
    struct step_ref root;
    uint64_t ns;
    uint32_t late_rank;
    uint8_t type;
};

static inline bool parts_share_root(const struct part *a, const struct part *b)
{
    return a->root.rank == b->root.rank && a->root.index == b->root.index && a->type == b->type;
}

struct timed_call {
    uint64_t end_ns;
    struct step_ref step;
};

struct lateness {
    struct job_log *log;
    struct meetings meetings;
    VECTOR(struct part) parts;
    VECTOR(struct timed_call) calls; /* all long ones, by their ends */
    unsigned depth;
    int error;
};

/* Gives each call its parts, which add up to its excess. Call lateness_free even on failure. */
int lateness_follow(struct lateness *lateness, struct job_log *log);
void lateness_free(struct lateness *lateness);
