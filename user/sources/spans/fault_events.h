/* The software perf events that call the span tracer's fault programs. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

struct spans_bpf;

struct fault_events {
    VECTOR(int) fds;
};

/* For one thread wherever it runs (cpu -1), or for one CPU (tid -1). */
int fault_events_add(struct fault_events *events, const struct spans_bpf *skeleton, pid_t tid,
                     int cpu);
void fault_events_close(struct fault_events *events);
