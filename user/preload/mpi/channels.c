#include "preload/mpi/channels.h"

#include <stdlib.h>

#define COMMUNICATORS 1024
#define LEAST_CHANNELS 16384
/* Messages with different tags may overtake each other. Some programs use a new tag each step. */
#define TAG_CLASSES 31

static struct communicator communicators[COMMUNICATORS];
static struct channel *channels;
static size_t channel_mask;
static size_t channel_count;
static word world_group;
static int own_rank;
static int world_size;

bool channels_open(int rank, int rank_count)
{
    size_t size = LEAST_CHANNELS;

    while (size < 32 * (size_t)rank_count)
        size *= 2;
    own_rank = rank;
    world_size = rank_count;
    channel_mask = size - 1;
    channels = calloc(size, sizeof(*channels));
    return channels && !LIBRARY_CALL(Comm_group, library.world, (word)&world_group);
}

/* Frees the group. Gives its ranks in the world, for free(), and adds them to the id. */
static int *list_group(word group, struct mpi_members *members, uint64_t *id)
{
    int count = 0;
    int *ranks = LIBRARY_CALL(Group_size, group, (word)&count) || count < 1
                     ? NULL
                     : calloc(2 * (size_t)count, sizeof(*ranks));
    uint64_t hash = 1;

    for (int i = 0; ranks && i < count; i++)
        ranks[count + i] = i;
    if (ranks) {
        LIBRARY_CALL(Group_translate_ranks, group, (word)count, (word)(ranks + count), world_group,
                     (word)ranks);
        *members = (struct mpi_members){ranks[0], count > 1 ? ranks[1] - ranks[0] : 1, count};
    }
    for (int i = 0; ranks && i < count; i++) {
        hash = mix(hash + (uint32_t)ranks[i]);
        if (ranks[i] < 0 || ranks[i] != members->first + (int64_t)i * members->stride)
            members->stride = 0;
    }
    *id += hash;
    LIBRARY_CALL(Group_free, (word)&group);
    return ranks;
}

static bool describe(word handle, struct communicator *made)
{
    word group = 0;
    int is_inter = 0;

    *made = (struct communicator){.handle = handle};
    if (LIBRARY_CALL(Comm_test_inter, handle, (word)&is_inter) ||
        LIBRARY_CALL(Comm_group, handle, (word)&group))
        return false;
    made->peer_ranks = list_group(group, &made->members, &made->id);
    made->peers = made->members;
    made->is_inter = is_inter;
    if (is_inter && !LIBRARY_CALL(Comm_remote_group, handle, (word)&group)) {
        free(made->peer_ranks);
        made->peer_ranks = list_group(group, &made->peers, &made->id);
        made->members = (struct mpi_members){.count = made->members.count + made->peers.count};
    }
    if (!made->peer_ranks)
        return false;
    if (made->peers.stride) {
        free(made->peer_ranks);
        made->peer_ranks = NULL;
    }
    return true;
}

void communicator_forget(word handle)
{
    struct communicator *known = &communicators[mix(handle) % COMMUNICATORS];

    free(known->peer_ranks);
    *known = (struct communicator){0};
}

const struct communicator *communicator_of(word handle)
{
    struct communicator *known = &communicators[mix(handle) % COMMUNICATORS];

    if (known->handle == handle && handle)
        return known;
    communicator_forget(handle);
    if (describe(handle, known))
        return known;
    communicator_forget(handle);
    return NULL;
}

int communicator_peer(const struct communicator *communicator, int peer)
{
    const struct mpi_members *peers = &communicator->peers;

    if (peer < 0 || (uint32_t)peer >= peers->count)
        return MPI_NO_RANK;
    peer = peers->stride ? peers->first + peer * peers->stride : communicator->peer_ranks[peer];
    return peer < 0 ? MPI_NO_RANK : peer;
}

/* The two ends of a channel are apart here, since a rank may send to itself. */
static struct meeting meet(uint64_t id, bool sends)
{
    uint64_t key = (id | 3) - sends;
    size_t slot = key >> 2 & channel_mask;

    while (channels[slot].key != key && channels[slot].key)
        slot = (slot + 1) & channel_mask;
    struct channel *channel = &channels[slot];

    if (!channel->key && channel_count > channel_mask / 2)
        return (struct meeting){.named.peer = MPI_NO_RANK};
    channel_count += !channel->key;
    channel->key = key;
    return (struct meeting){{id | 3, channel->count++, MPI_NO_RANK, 0}, .channel = channel};
}

struct meeting meet_all(const struct communicator *communicator, enum mpi_call_id call, int root)
{
    struct meeting meeting = meet(mix(communicator->id + call), false);
    bool syncs = mpi_calls[call].action == MPI_DOES_SYNC && !communicator->is_inter;

    meeting.members = communicator->members;
    meeting.named.peer = communicator_peer(communicator, root);
    meeting.named.flags = MPI_STEP_COLLECTIVE | (syncs ? MPI_STEP_SYNC : 0) |
                          (meeting.members.count == (uint32_t)world_size ? MPI_STEP_WORLD : 0);
    return meeting;
}

struct envelope envelope_of(const struct communicator *communicator, int peer, int tag)
{
    return (struct envelope){communicator->id, communicator_peer(communicator, peer), tag};
}

/* In both families the tag follows the source. */
struct envelope envelope_in(word communicator, word statuses, size_t index)
{
    const struct communicator *known = communicator_of(communicator);
    const int *source =
        (const int *)(statuses + index * library.status_bytes + library.source_offset);

    return known ? envelope_of(known, source[0], source[1])
                 : (struct envelope){.world_peer = MPI_NO_RANK};
}

struct meeting meet_peer(const struct envelope *envelope, bool sends)
{
    uint64_t from = (uint32_t)(sends ? own_rank : envelope->world_peer);
    uint64_t to = (uint32_t)(sends ? envelope->world_peer : own_rank);
    struct meeting meeting = {0};

    if (envelope->world_peer != MPI_NO_RANK)
        meeting = meet(mix(mix(mix(from << 32 | to) + envelope->communicator_id) +
                           (uint32_t)envelope->tag % TAG_CLASSES),
                       sends);
    meeting.named.peer = envelope->world_peer;
    return meeting;
}
