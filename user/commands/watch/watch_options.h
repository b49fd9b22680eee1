/* What `whylat watch` is asked to do. */
#pragma once

#include "commands/watch/flight_recorder.h"
#include "measure/run/run.h"

#define WATCH_MAX_PIDS 64
#define WATCH_DEFAULT_THRESHOLD_NS (100 * 1000ULL)

enum watch_target {
    WATCH_CPUS,
    WATCH_PROCESSES,
    WATCH_CGROUP,
    WATCH_MARKS, /* of `pids`; without any, of the whole host */
    WATCH_PROBE,
};

struct watch_options {
    enum watch_target target;
    struct cpu_mask cpus;
    pid_t pids[WATCH_MAX_PIDS];
    size_t pid_count;
    const char *cgroup;
    struct run_options probe;

    uint64_t threshold_ns;        /* 0, for marks and the probe: from the data */
    uint64_t duration_ns;         /* 0: until a signal */
    struct tracer_options tracer; /* its sources, ring size and stacks */

    const char *json_path;
    const char *record_path;
    bool overwrite;
    uint64_t lines_per_second;
    struct flight_options flight; /* off without a folder */
    bool listens;
    const char *listen_address;
    uint16_t listen_port;
    size_t rows_per_metric;
};
