/* The counters that tell a core's clock and its stalls, as far as its PMU has them. */
#pragma once

#include "host/pmu_event.h"

#define PMU_MAX_COUNTERS 12

struct pmu_counter {
    const char *name; /* as model/core_figures.c knows it */
    struct perf_event_attr attr;
    double scale;
    bool follows_leader; /* it belongs to the group of the last one that does not */
};

struct pmu_counters {
    size_t count;
    struct pmu_counter list[PMU_MAX_COUNTERS];
};

/* On a hybrid CPU, those of its fastest cores. */
void pmu_counters_choose(const char *devices, struct pmu_counters *counters);
