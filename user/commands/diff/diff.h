/* `whylat diff`. */
#pragma once

#include "measure/outputs.h"
#include "model/comparison.h"
#include "store/recording.h"

struct diff_options {
    const char *files[RUN_COUNT];
    VECTOR(const char *) repeats[RUN_COUNT]; /* further runs of each set-up */
    struct outputs_options outputs;          /* its paths, `overwrite` and `all_causes` */
    struct recording_options recording;
    uint64_t threshold_ns;
};

/* Logs its failures. */
int diff_recordings(const struct diff_options *options);
