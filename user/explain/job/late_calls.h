/* A late call as an outlier: what all of its ranks waited, by cause. */
#pragma once

#include "explain/job/lateness.h"

/* What all ranks of a call waited for one root. */
struct part_sum {
    struct part part;
    uint64_t longest_ns; /* of one rank */
};

struct blamer {
    const struct lateness *lateness;
    const struct report *report;
    struct names *names;
    VECTOR(struct part_sum) sums; /* of the last outlier */
    struct map places;
};

/* A collective counts once, at the rank that waited longest. */
bool late_call_leads(const struct lateness *lateness, struct step_ref call);
/* Fills all but the timeline. The outlier's list of causes is used again. */
int late_call_blame(struct blamer *blamer, struct step_ref call, struct outlier *outlier);
/* The largest cause of a part, with the time that its root lost. No ns for PART_UNKNOWN. */
struct cause late_call_root(struct blamer *blamer, const struct part *part);
void blamer_free(struct blamer *blamer);
