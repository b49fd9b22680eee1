/* Remembers which meeting each request stands for, from its post to its completion. */
#pragma once

#include "preload/mpi/calls.h"
#include "preload/mpi/channels.h"

struct request {
    word handle;
    word communicator; /* of a receive with a wildcard, whose meeting is known only at its end */
    struct envelope envelope;
    struct meeting meeting;
    uint16_t call;
    uint16_t size_class;
    bool is_persistent;
};

/* It may push out an older request, whose wait then has no known peer. */
void requests_add(const struct request *request);
/* MPI_Start and MPI_Startall. */
int requests_start(struct call *call);
/* The waits and the tests. */
int requests_complete(struct call *call);
/* A request may outlive its communicator, whose handle is then not to be used. */
void requests_forget_communicator(word handle);
