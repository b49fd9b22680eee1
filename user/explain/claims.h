/* What the causes of one iteration lay claim to, and how its excess is shared out among them. */
#pragma once

#include "model/report.h"

struct claim {
    struct cause cause; /* with all of its critical time */
    uint64_t whole_ns;  /* critical or not */
    uint64_t usual_ns;  /* what was taken off the cause because normal iterations had it too */
    uint64_t visits;    /* times that it took the thread out of user mode */
    uint64_t hidden_ns; /* the most that a storm of them may have cost outside the tracepoints */
};

NAMED_VECTOR(claim_list, struct claim);

/* What each cause would cost at most. They are cut to the excess once the median is known. */
struct claims {
    struct claim_list list;
    uint64_t median_ns; /* when they were made */
    struct cause rest;  /* the fabric or sampled code gets what the others leave, up to its ns... */
    uint64_t least_rest_ns; /* ...unless that is within ordinary jitter */
    bool are_inherited;     /* from an earlier iteration, so they are no new occurrences */
};

/* Cuts a cause to at most `ns`, and its traced part with it. */
void cause_reduce(struct cause *cause, uint64_t ns);

/* For vector_sort. */
int causes_largest_first(const void *left, const void *right);

/* Sets the outlier's excess, causes and unexplained time from its duration. */
int claims_settle(const struct claims *claims, uint64_t median_ns, struct outlier *outlier);
