/* What each kind of MPI call means for the timing. */
#pragma once

#include "mpi_calls.h"
#include "preload/mpi/library.h"

struct call {
    enum mpi_call_id id;
    mpi_function *next;
    const void *caller;
    word arguments[MOST_ARGUMENTS];
};

/* Makes the call, and returns what it did. */
int call_make(struct call *call);
