/* For output that needs more of a run than the report holds, such as perftest's table. */
#pragma once

#include "base/histogram.h"
#include "loop/engine.h"

/* Valid during the call only. */
struct series_outcome {
    const struct engine_info *engine;
    uint32_t series; /* counts from 0 */
    uint64_t message_bytes;
    const struct histogram *histogram; /* of whole round trips; may be empty */
    /* With keep_samples: histogram->count durations in order, which the observer may sort. */
    uint64_t *samples;
};

struct run_observer {
    /* Called after each series, also one that was cut short. May be NULL. */
    int (*series_done)(void *context, const struct series_outcome *outcome);
    void *context;
};
