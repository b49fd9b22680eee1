/* `whylat profile`, from the start of the target to the rows of its result. */
#pragma once

#include "commands/profile/profile_builder.h"
#include "host/child.h"
#include "sources/sampler/sampler.h"

struct profiling_options {
    struct child_options child; /* with `cpus` it is optional, and only sets how long to sample */
    struct cpu_mask cpus;
    struct sampler_options sampler;
    struct profile_wishes wishes;
    uint64_t duration_ns; /* 0: until the target ends, or a signal comes */
    bool no_counters;
};

/*
 * Sends the profile to `feed`. Sets *exit_status to the command's, also if it could not be run.
 * Logs its failures.
 */
int profiling_run(const struct profiling_options *options, const struct feed *feed,
                  int *exit_status);
