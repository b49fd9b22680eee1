/* A paced message that had to wait for an earlier one takes on the causes of that one. */
#pragma once

#include "explain/claims.h"

/* The verdict on the last slow iteration of a paced series. Zeroed means none. */
struct backlog {
    struct cause_list causes;
    uint64_t excess_ns;
    int64_t iteration;
    bool incomplete;
};

/*
 * Takes an outlier that is settled from its own post on, and moves its start back by `backlog_ns`.
 * It is then settled again, with new claims.
 */
int backlog_inherit(struct backlog *backlog, uint64_t backlog_ns, struct claims *claims,
                    struct outlier *outlier);
