/* The PMUs that the kernel describes in sysfs: their types, formats and named events. */
#pragma once

#include <limits.h>

#include "host/pmu_event.h"

struct pmu {
    const char *devices;
    char name[NAME_MAX + 1];
};

struct core_pmus {
    size_t count;
    struct pmu list[PMU_MAX_CORE_TYPES];
};

/* "cpu"; "cpu_core" and "cpu_atom"; "armv8_pmuv3_0". None in most virtual machines. */
void pmu_find_cores(const char *devices, struct core_pmus *cores);
/* The first PMU of any kind that lists this event. */
bool pmu_find_by_event(const char *devices, const char *event, struct pmu *pmu);
enum precision pmu_precision(const char *devices);

/* Whether it has this file, as ("events", "mem-loads") or ("format", "ldlat"). */
bool pmu_has(const struct pmu *pmu, const char *folder, const char *name);
/* The factor that turns a named event's count into its unit; 1 if it has none. */
double pmu_event_scale(const struct pmu *pmu, const char *event);

/* Adds a variant on this PMU to `event`, from terms such as "mem-loads,ldlat=30". */
int pmu_add_variant(const struct pmu *pmu, const char *terms, struct pmu_event *event,
                    struct failure *failure);
