/* The one process of a node that traces its ranks. That of rank 0 also makes the report. */
#pragma once

#include "commands/trace/trace.h"
#include "measure/outputs.h"
#include "sources/mpi/node.h"

struct job_collector_options {
    const struct trace_options *trace;
    const struct outputs_options *outputs;
    int listener;
    int first_rank; /* a pidfd of the process that started it */
    uid_t rank_uid;
};

/* Logs its failures. */
int job_collect(const struct job_collector_options *options);
