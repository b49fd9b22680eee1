/* What the counters beside a profile say about the core: its clock, and why it stalled. */
#pragma once

#include "model/profile.h"

enum slot_use {
    SLOTS_RETIRING,
    SLOTS_BAD_SPECULATION,
    SLOTS_FRONT_END,
    SLOTS_BACK_END,
    SLOTS_MEMORY, /* a part of the back end */
    SLOT_USE_COUNT
};

/* A figure that the PMU can't give is negative. */
struct core_figures {
    double gigahertz;
    double reference_ratio; /* cycles for each reference cycle */
    double instructions_per_cycle;
    double shares[SLOT_USE_COUNT]; /* 0 to 1 */
    bool shares_of_cycles;         /* stalled cycles, where the PMU counts no issue slots */
};

struct core_figures core_figures_of(const struct profile *profile);
/* "front_end" */
const char *slot_use_name(enum slot_use use);
