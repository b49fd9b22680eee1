/* The event names that need no sysfs: perf's generic ones, and libpfm4's. */
#pragma once

#include "host/pmu_event.h"

/* These set the type and config of `attr`, if they know the name. */
bool pmu_generic_name(const char *name, struct perf_event_attr *attr);
bool pmu_libpfm_name(const char *name, struct perf_event_attr *attr);

/* What the event counts, from its encoding or else its name. */
enum event_nature pmu_nature(const char *name, const struct perf_event_attr *attr);
