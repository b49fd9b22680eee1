/* `whylat count`, from its settings to its report. */
#pragma once

#include "host/child.h"
#include "measure/outputs.h"
#include "model/count_result.h"
#include "sources/counters/counter.h"

struct counting_options {
    struct counter_options counter;
    struct child_options child; /* what is counted in a family; otherwise it sets the duration */
    struct outputs_options outputs;
    struct count_view view;
    struct overcount overcount;
    uint64_t duration_ns; /* 0: until the target ends, or a signal */
    uint64_t interval_ns; /* 0: no intervals */
    bool per_thread;
    bool calibrate;
};

static inline bool counting_has_process(const struct counting_options *options)
{
    return options->child.argv || options->child.pid;
}

static inline bool counting_has_target(const struct counting_options *options)
{
    return options->counter.scope != COUNTER_FAMILY || counting_has_process(options);
}

/* Logs its failures. `status` becomes that of a wrapped command, or 0. */
int counting_run(const struct counting_options *options, int *status);
