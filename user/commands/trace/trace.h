/* `whylat trace`: follows a program's turns, marks or functions, and the kernel's spans around
 * them. */
#pragma once

#include "measure/measurement.h"

struct trace_options {
    struct child_options process;
    /* With none of these three: the program's marks, or else its event loops. */
    struct function_requests functions;
    struct event_loop_request event_loop;
    bool verbs;
    struct tracer_options tracer; /* its `cpus` are those of --cpu, if any */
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
