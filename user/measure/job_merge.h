/* Puts the recordings of an MPI job's nodes into one stream. Each node becomes a participant. */
#pragma once

#include "store/recording.h"

/* Set `feed`, and zero the rest. */
struct job_merge {
    const struct feed *feed;
    const char *job;
    VECTOR(const char *) nodes; /* their FACT_JOB_NODE */
    VECTOR(const char *) notes;
    const char *name; /* of the recording that is being read */
    unsigned first;   /* its first participant */
    int refusal;
};

/* Refuses a recording of another job, and a node that it has had. Logs its failures. */
int job_merge_add(struct job_merge *merge, struct recording *recording);
void job_merge_free(struct job_merge *merge);
