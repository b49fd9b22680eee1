/* Counts cycles, instructions and stalls beside a sampler. One that the PMU refuses is left out. */
#pragma once

#include "host/pmu_counters.h"
#include "sources/sampler/perf_target.h"

struct open_counter {
    int fd;
    uint32_t index;
};

/* Zeroed means none. */
struct core_counters {
    struct pmu_counters chosen;
    VECTOR(struct open_counter) open;
};

void core_counters_open(struct core_counters *counters, const struct perf_targets *targets);
void core_counters_enable(const struct core_counters *counters, bool enable);
/* Appends those that ran to profile->counters. Returns 0 or -ENOMEM. */
int core_counters_read(const struct core_counters *counters, struct profile *profile);
void core_counters_close(struct core_counters *counters);
