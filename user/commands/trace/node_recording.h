/*
 * What a node keeps of a job: the steps of its ranks with their causes, in a file that outlives
 * the job if that is killed. The kernel's spans go no further than the analysis here.
 */
#pragma once

#include <limits.h>

#include "explain/analysis.h"
#include "sources/mpi/node.h"
#include "store/recorder.h"

struct node_recording {
    struct output_file file;
    struct recorder *recorder;
    struct analysis *analysis;
    struct feed feed; /* for the measurement */
    char path[PATH_MAX];
    int reader; /* -1 until it is closed */
    int error;
};

/* Beside `record_path`, or else in the present folder. These log their failures. */
int node_recording_open(struct node_recording *recording, const struct node *node,
                        const char *record_path, const char *program);
/* Judges what is left, and opens `reader`. */
int node_recording_finish(struct node_recording *recording);
void node_recording_free(struct node_recording *recording);
