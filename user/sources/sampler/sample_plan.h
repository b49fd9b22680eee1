/* How an event is sampled: its period, how that varies, and what each sample holds. */
#pragma once

#include "host/pmu_event.h"

struct sample_request {
    uint64_t period;    /* 0: go by `frequency` */
    uint64_t frequency; /* 0: the default */
    bool fixed_period;
    bool stacks;
    bool data_addresses;
};

struct sample_plan {
    uint64_t period;    /* the mean; 0 if the kernel steers it to `frequency` */
    uint64_t frequency; /* 0 if a period was asked for */
    uint32_t thinning;  /* above 1: every event reaches the program, which keeps one in this many */
    bool fixed;
    bool redrawn; /* the kernel's period is drawn at random around `period` */
};

/* `max_rate` is kernel.perf_event_max_sample_rate. Returns 0, or -EINVAL with the reason. */
int sample_plan_make(const struct pmu_event *event, const struct sample_request *request,
                     uint64_t max_rate, struct sample_plan *plan, struct failure *failure);

/* A period for the kernel. Where it varies, it shares no factor with any short loop. */
uint64_t sample_plan_draw(const struct sample_plan *plan, bool for_ibs, uint64_t *random_state);

bool sample_plan_uses_ibs(const struct pmu_event *event, const struct perf_event_attr *attr);
/* Completes one of the event's variants for perf_event_open. */
struct perf_event_attr sample_plan_attr(const struct sample_plan *plan,
                                        const struct pmu_event *event,
                                        const struct sample_request *request,
                                        struct perf_event_attr attr, uint64_t *random_state);
