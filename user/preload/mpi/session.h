/*
 * A rank's part in the job: it joins its node's collector in MPI_Init, and in MPI_Finalize carries
 * the recordings to rank 0. A collector that fails costs the report, and never the job.
 */
#pragma once

#include <stdbool.h>

struct session {
    bool has_threads; /* that may call MPI at once */
};

extern struct session session;

void session_begin(void);
void session_end(const void *caller);
