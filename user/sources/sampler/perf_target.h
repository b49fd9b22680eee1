/* Where perf events are opened. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

struct perf_target {
    pid_t tid; /* -1: whatever runs on `cpu` */
    int cpu;   /* -1: wherever `tid` runs */
    bool inherit;
    bool on_exec; /* it starts by itself at the next exec */
};

struct perf_targets {
    VECTOR(struct perf_target) list;
};

struct perf_reading {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

/* Appends every thread of a process, each with its future threads and children. */
int perf_targets_of_process(pid_t pid, bool on_exec, struct perf_targets *targets);

/* Opens it disabled, unless it has a leader (else -1). Returns a descriptor or a negative errno. */
int perf_target_open(const struct perf_target *target, struct perf_event_attr attr, int leader);
/* Adds the event's counts, those of its heirs included, to `sum`. */
void perf_add_reading(int fd, struct perf_reading *sum);
