/* Names each meeting of ranks as the others name it, without a word between them. */
#pragma once

#include "mpi_calls.h"
#include "mpi_region.h"
#include "preload/mpi/library.h"

/* Communicators with the same members count as one: their collectives come in one order. */
struct communicator {
    word handle;
    uint64_t id;
    struct mpi_members members;
    struct mpi_members peers; /* the remote group of an intercommunicator; else the members */
    int *peer_ranks;          /* where they have no stride */
    bool is_inter;
};

struct channel {
    uint64_t key;
    uint64_t count;
    uint64_t told_losses; /* how often the rank had lost time at its last arrival here */
};

/* Zeroed means a meeting that cannot be named. */
struct meeting {
    struct mpi_meeting named;
    struct mpi_members members;
    struct channel *channel;
};

/* What decides which receive a message is for. */
struct envelope {
    uint64_t communicator_id;
    int world_peer;
    int tag;
};

bool channels_open(int rank, int rank_count);
/* NULL for a handle that MPI refuses. It lasts until the next call. */
const struct communicator *communicator_of(word handle);
void communicator_forget(word handle);
/* The rank in MPI_COMM_WORLD, or MPI_NO_RANK. */
int communicator_peer(const struct communicator *communicator, int peer);

struct envelope envelope_of(const struct communicator *communicator, int peer, int tag);
/* Of a receive that has ended. */
struct envelope envelope_in(word communicator, word statuses, size_t index);

/* These two count one more meeting on its channel. */
struct meeting meet_all(const struct communicator *communicator, enum mpi_call_id call, int root);
struct meeting meet_peer(const struct envelope *envelope, bool sends);

static inline uint64_t mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15ULL;
    return value ^ value >> 29;
}
