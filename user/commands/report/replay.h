/* `whylat report`. These return as outputs_finish does, and log their failures. */
#pragma once

#include "commands/report/narrowing.h"
#include "measure/outputs.h"

struct replay_options {
    struct outputs_options outputs;
    struct recording_options recording;
    struct narrowing narrowing;
};

/* The report that the live run gave. Only the nodes of an MPI job come in several files. */
int replay_report(char *const *paths, size_t count, const struct replay_options *options);
/* Whether the first that can be read is of an MPI job. That one then comes to the front. */
bool replay_find_job(char **paths, size_t count, const struct recording_options *options);
/* A ranking of the hosts. A file that cannot be read is left out, and fails the outcome. */
int replay_ranking(char *const *paths, size_t count, const struct replay_options *options);
/* The index and the facts, on stdout. */
int replay_info(const char *path, const struct recording_options *options);
