/* A latency measurement from start to end: the client of `whylat run`, for any caller. */
#pragma once

#include "base/failure.h"
#include "loop/observer.h"
#include "measure/loop_sampling.h"
#include "sources/spans/tracer.h"

/* Where a series stands. Valid during the call only. */
struct run_progress {
    const struct series *series;
    const struct histogram *histogram;
    uint64_t elapsed_ns;
};

/* Each may be NULL. */
struct run_hooks {
    /* Asked at least twice a second, and after each signal. */
    bool (*should_stop)(void *context);
    /* The first warm-up is over. `text` says where the loops run. */
    void (*starting)(void *context, const char *text);
    /* About once a second, and with NULL at the end of each series. */
    void (*progress)(void *context, const struct run_progress *progress);
    void *context;
};

struct run_options {
    /* Without an engine they need a host, and the engine is chosen by where that is. */
    struct run_settings settings;
    struct cpu_mask cpus; /* a loop without a peer runs on each; empty for settings.cpu alone */
    bool has_load;
    bool counts_from_post; /* with an interval, so that a stall is one outlier */
    bool trace;
    struct tracer_options tracer; /* its sources, ring size and stacks */
    struct loop_sampling_options sampling;
    struct run_observer observer;
    struct run_hooks hooks;
};

struct run_outcome {
    uint64_t iterations; /* measured, over all series; also after a failure */
    struct failure failure;
};

/*
 * Measures until the settings are met, should_stop says so, or something fails, and sends all of
 * it to `feed`. Meanwhile the calling thread is the collector, and is moved off the loops' CPUs.
 * Returns 0, also when stopped, or the error that outcome->failure explains.
 */
int run_measure(const struct run_options *options, const struct feed *feed,
                struct run_outcome *outcome);
