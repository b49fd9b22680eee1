/* The ranks of one MPI job on this node, and their links to its collector. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "mpi_link.h"
#include "mpi_region.h"

struct node_rank {
    struct mpi_region *region; /* NULL before its hello. Nothing in it is trusted. */
    uint32_t number;
    pid_t pid;
    int socket; /* -1 once it has gone */
    bool is_welcome;
    bool has_finished;
    /* The rest is the source's. */
    VECTOR(uint32_t) sites; /* the node's number for each of its own */
    uint64_t tail;
    uint64_t step_count; /* sent */
    uint64_t counted_untimed;
    uint64_t counted_dropped;
    uint64_t seen_ns;
    uint64_t told_since_ns; /* of the state that was last sent */
};

struct node {
    int listener;
    uid_t uid; /* only this user may join */
    VECTOR(struct node_rank) ranks;
    uint32_t first;
    uint64_t job; /* these three are those of the first rank */
    uint32_t rank_count;
    char library[16];
};

/*
 * Waits until a rank says something or the time is up. It takes hellos and
 * finishes, and answers none. Returns 0 or a negative errno, and logs nothing.
 */
int node_listen(struct node *node, uint64_t timeout_ns);
/* NULL if that rank is not here. */
struct node_rank *node_find(const struct node *node, uint32_t number);
/* The first that said hello, or NULL. */
struct node_rank *node_first(const struct node *node);
void node_answer(struct node_rank *rank, uint32_t value, int file);

struct node_counts {
    size_t joined;
    size_t running;
    size_t finished;
};

struct node_counts node_count(const struct node *node);
void node_close(struct node *node);
