/* `whylat trace`: follows a program's marks or functions, and the kernel's spans around them. */
#pragma once

#include "measure/measurement.h"

struct trace_options {
    struct child_options process;
    struct function_requests functions; /* none: the program's marks */
    struct tracer_options tracer;       /* its `cpus` are those of --cpu, if any */
    struct loop_sampling_options sampling;
    uint64_t threshold_ns; /* 0: from the data */
    uint64_t duration_ns;  /* 0: until the process ends */
};

/*
 * Measures until the process ends, the time is up or a stop signal comes. Logs its failures; to
 * have measured nothing is one. `command_status` is the exit status of a command, or 0.
 */
int trace_measure(const struct trace_options *options, const struct feed *feed,
                  int *command_status);
