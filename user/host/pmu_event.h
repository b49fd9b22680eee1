/* An event to sample or count, in the forms that perf_event_open takes. */
#pragma once

#include <linux/perf_event.h>

#include "base/cpu_mask.h"
#include "base/failure.h"
#include "model/profile.h"

#define PMU_DEVICES "/sys/bus/event_source/devices"
#define PMU_MAX_CORE_TYPES 4
#define PMU_NAME_SIZE 128

enum precision {
    PRECISION_NONE,
    PRECISION_PEBS,
    PRECISION_IBS,
};

/* A hybrid CPU has a PMU for each type of core, and an event has a variant for each. */
struct pmu_variant {
    struct perf_event_attr attr;
    struct cpu_mask cpus; /* empty: all */
    bool needs_leader;    /* the load latency event of Sapphire Rapids and later */
    uint64_t leader_config;
};

struct pmu_event {
    char name[PMU_NAME_SIZE];
    enum event_nature nature;
    enum precision offered; /* what a precise_ip above 0 means here */
    bool is_ibs;            /* it names the IBS PMU itself, which is always precise */
    bool any_precision;     /* take the highest that opens, or none */
    bool is_memory;         /* its samples carry a level and a latency */
    bool user_only;
    bool kernel_only;
    uint64_t min_latency;
    uint64_t period; /* from its own terms; 0 if not given */
    uint64_t frequency;
    size_t variant_count;
    struct pmu_variant variants[PMU_MAX_CORE_TYPES];
};

struct pmu_events {
    size_t count;
    struct pmu_event list[PROFILE_MAX_EVENTS];
};
