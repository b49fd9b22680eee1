/* The remedy for one cause. */
#pragma once

#include "advice/tuning.h"
#include "model/report.h"

struct remedy_case {
    const struct cause_total *cause;
    const struct tuning_host *host; /* where it struck */
    bool major;                     /* worth advice of its own */
    bool own_loop;                  /* the measured thread is whylat's, not the user's */
    bool pinned;
    uint64_t counters[COUNTER_ROLE_COUNT];
};

/* Leaves a state other than FINDING_JITTER if there is nothing to advise. */
void remedy_find(const struct remedy_case *the_case, struct finding *finding);
