/* The metrics of `watch` that the kernel adds up: counts by process, and durations by kind. */
#pragma once

#include "commands/watch/watch_options.h"
#include "commands/watch/workloads.h"
#include "sources/counters/counter.h"

struct watch_counts {
    struct counter_session *counter; /* NULL where nobody can read the metrics */
    struct metrics *metrics;
    struct workloads workloads;
    struct durations durations[KIND_COUNT];
    uint64_t due_ns;
};

/* These log their failures. */
int watch_counts_open(struct watch_counts *counts, const struct watch_options *options,
                      struct metrics *metrics);
/* Call it in every round; it limits its own rate. */
int watch_counts_poll(struct watch_counts *counts);
void watch_counts_close(struct watch_counts *counts);
