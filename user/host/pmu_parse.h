/* Turns the name of an event, as perf spells it, into its encoding on this host. */
#pragma once

#include "host/pmu_event.h"

/*
 * These take the folder of PMUs, PMU_DEVICES or a copy, and log nothing. They return 0; -EINVAL
 * for bad syntax; or -ENOENT for a name or a facility that the host lacks.
 */
int pmu_event_parse(const char *devices, const char *text, struct pmu_event *event,
                    struct failure *failure);
/* Appends the events of "cycles:u,cpu/event=0x3c,umask=1/". */
int pmu_events_parse(const char *devices, const char *text, struct pmu_events *events,
                     struct failure *failure);
/* Loads that took at least `min_latency` core cycles: Intel's load latency event, or AMD's IBS. */
int pmu_event_for_loads(const char *devices, uint64_t min_latency, struct pmu_event *event,
                        struct failure *failure);
