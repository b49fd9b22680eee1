/* What `whylat watch` is asked to do. */
#pragma once

#include "commands/watch/flight_recorder.h"
#include "measure/measurement.h"
#include "measure/run/run.h"

#define WATCH_DEFAULT_THRESHOLD_NS (100 * 1000ULL)

struct watch_options {
    struct target_options targets;
    struct function_requests functions;
    struct event_loop_request event_loop;
    struct run_options probe;
    bool marks;     /* of the targets' processes; without any, of the whole host */
    bool has_probe; /* then nothing else is watched */

    uint64_t threshold_ns;        /* 0: 100 us for interruptions, else from the data */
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

/* Otherwise only interruptions are timed. */
static inline bool watch_times_programs(const struct watch_options *options)
{
    return options->marks || options->functions.count || options->event_loop.wanted;
}
