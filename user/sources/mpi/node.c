#include "sources/mpi/node.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/macros.h"

#define MOST_RANKS 16384

static void hang_up(struct node_rank *rank)
{
    if (rank->socket >= 0)
        close(rank->socket);
    rank->socket = -1;
}

struct node_rank *node_find(const struct node *node, uint32_t number)
{
    vector_for_each (rank, &node->ranks)
        if (rank->region && rank->number == number)
            return rank;
    return NULL;
}

struct node_rank *node_first(const struct node *node)
{
    return node->rank_count ? node_find(node, node->first) : NULL;
}

/* Sealed, so that no access can fault. */
static struct mpi_region *map_region(int file)
{
    int seals = fcntl(file, F_GET_SEALS);
    struct stat status;

    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(file, &status) ||
        status.st_size != sizeof(struct mpi_region))
        return NULL;
    void *mapped =
        mmap(NULL, sizeof(struct mpi_region), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    return mapped == MAP_FAILED ? NULL : mapped;
}

static bool take_hello(struct node *node, struct node_rank *rank, int file)
{
    struct mpi_region *region = rank->region ? NULL : map_region(file);

    if (!region)
        return false;
    uint32_t number = region->rank;

    if (!node_first(node)) {
        node->first = number;
        node->job = region->job;
        node->rank_count = MIN(region->rank_count, MPI_MAX_RANKS);
        memcpy(node->library, region->library, sizeof(node->library) - 1);
    }
    if (region->magic != MPI_REGION_MAGIC || region->job != node->job ||
        number >= node->rank_count || node_find(node, number)) {
        munmap(region, sizeof(*region));
        return false;
    }
    rank->region = region;
    rank->number = number;
    return true;
}

static void hear(struct node *node, struct node_rank *rank)
{
    struct mpi_message message;
    int file = -1;
    bool has_message = mpi_link_receive(rank->socket, 0, &message, &file);

    if (has_message && message.type == MPI_SAYS_FINISH && rank->region)
        rank->has_finished = true;
    else if (!has_message || message.type != MPI_SAYS_HELLO || !take_hello(node, rank, file))
        hang_up(rank);
    if (file >= 0)
        close(file);
}

static int accept_rank(struct node *node)
{
    int socket = accept4(node->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;

    if (socket < 0)
        return errno == EMFILE || errno == ENFILE ? -errno : 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ||
        peer.uid != node->uid || node->ranks.count == MOST_RANKS ||
        vector_push(&node->ranks, (struct node_rank){.pid = peer.pid, .socket = socket}))
        close(socket);
    return 0;
}

int node_listen(struct node *node, uint64_t timeout_ns)
{
    size_t count = node->ranks.count;
    struct pollfd *waiters = calloc(count + 1, sizeof(*waiters));
    const struct timespec timeout = clock_timespec(timeout_ns);
    int error = 0;

    if (!waiters)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        waiters[i] = (struct pollfd){
            node->ranks.items[i].has_finished ? -1 : node->ranks.items[i].socket, POLLIN, 0};
    waiters[count] = (struct pollfd){node->listener, POLLIN, 0};
    if (ppoll(waiters, count + 1, &timeout, NULL) > 0) {
        for (size_t i = 0; i < count; i++)
            if (waiters[i].revents)
                hear(node, &node->ranks.items[i]);
        error = waiters[count].revents ? accept_rank(node) : 0;
    }
    free(waiters);
    return error;
}

void node_answer(struct node_rank *rank, uint32_t value, int file)
{
    if (rank->socket >= 0 && !mpi_link_send(rank->socket, (struct mpi_message){0, value}, file))
        hang_up(rank);
}

struct node_counts node_count(const struct node *node)
{
    struct node_counts counts = {0};

    vector_for_each (rank, &node->ranks) {
        counts.joined += rank->region != NULL;
        counts.running += rank->region && rank->socket >= 0 && !rank->has_finished;
        counts.finished += rank->has_finished;
    }
    return counts;
}

void node_close(struct node *node)
{
    vector_for_each (rank, &node->ranks) {
        hang_up(rank);
        if (rank->region)
            munmap(rank->region, sizeof(*rank->region));
        vector_free(&rank->sites);
    }
    vector_free(&node->ranks);
    if (node->listener >= 0)
        close(node->listener);
    node->listener = -1;
}
