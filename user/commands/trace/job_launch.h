/*
 * `whylat trace --mpi`, as the launcher starts it for each rank. It becomes the rank, so that no
 * failure of whylat can end one. The first on each node forks that node's collector before.
 */
#pragma once

#include "commands/trace/trace.h"
#include "measure/outputs.h"

/* Returns only if the command could not be started, with the exit status. */
int job_launch(const struct trace_options *options, const struct outputs_options *outputs);
