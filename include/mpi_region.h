/*
 * The memory that one rank shares with the collector of its node: a memfd, sealed against
 * shrinking. Both come from one build of whylat. The rank writes all that is not marked.
 */
#pragma once

#include <stdint.h>

#define MPI_REGION_MAGIC 0x3169706d79687777ULL
#define MPI_MAX_RANKS (1 << 20)
#define MPI_MAX_SITES 4096
#define MPI_RING_STEPS 8192
#define MPI_NO_RANK (-1)
#define MPI_DEFAULT_FLOOR_NS 100000

#define MPI_SUB_BITS 4
#define MPI_VALUE_BITS 42
#define MPI_BUCKETS ((MPI_VALUE_BITS - MPI_SUB_BITS + 1) << MPI_SUB_BITS)

/* The numbers are in recordings: only append. */
enum mpi_step_type {
    MPI_STEP_STRETCH,   /* the time between two calls was long */
    MPI_STEP_CALL,      /* a call was long */
    MPI_STEP_ALSO,      /* the last long call waited on this channel too */
    MPI_STEP_ARRIVAL,   /* the first call on a channel since either of those */
    MPI_STEP_REFERENCE, /* a stretch that was not long; it stays on the node */
};

enum mpi_step_flag {
    MPI_STEP_COLLECTIVE = 1 << 0,
    MPI_STEP_SYNC = 1 << 1,
    MPI_STEP_WORLD = 1 << 2, /* of all ranks */
    MPI_STEP_POLLED =
        1 << 3, /* a stretch after a poll that failed and before the next: it may be a wait */
    MPI_STEP_FIRST = 1 << 4, /* a call of which nothing usual is known */
};

/*
 * Calls are joined by channel and sequence. A channel is one kind of collective among one set of
 * ranks, or the messages from one rank to another with like tags. Ranks are those of
 * MPI_COMM_WORLD.
 */
struct mpi_meeting {
    uint64_t channel; /* 0 if unknown */
    uint64_t sequence;
    int32_t peer; /* the other end, or the root */
    uint32_t flags;
};

/* Without a stride the members are not evenly spaced, and only their number is known. */
struct mpi_members {
    int32_t first;
    int32_t stride;
    uint32_t count;
};

struct mpi_step {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t usual_ns;
    struct mpi_meeting meeting;
    struct mpi_members members;
    uint32_t tid;
    uint16_t site;
    uint16_t site_before; /* of a stretch */
    uint32_t type;
};

/* A place in the program that calls MPI, with one size of message and of communicator. */
struct mpi_site {
    uint64_t address; /* that the call returns to */
    uint16_t call;
    uint16_t awaited_call; /* the non-blocking collective that a wait is for; else `call` */
    uint32_t size_class;
    uint32_t member_count; /* 1 for a message */
    uint32_t is_timed;
    uint64_t count;
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t usual_sum_ns; /* each call at what was usual then */
    uint32_t buckets[MPI_BUCKETS];
};

/* Where the rank is. */
struct mpi_state {
    uint64_t since_ns;
    uint64_t overdue_ns; /* the instant from which its stretch is long; 0 in a call */
    struct mpi_meeting meeting;
    struct mpi_members members;
    uint32_t tid;
    uint16_t site; /* of the call, or of the last one */
    uint16_t is_in_call;
};

struct mpi_region {
    uint64_t magic;
    uint64_t job;
    uint32_t rank;
    uint32_t rank_count;
    uint64_t origin_ns;        /* when MPI_Init ended, which it does in all ranks at about once */
    uint64_t longest_usual_ns; /* nothing longer than this passes for normal */
    uint64_t untimed;          /* calls; the sequences are unsure after one */
    uint64_t dropped;          /* steps that found the ring full */
    uint32_t site_count;
    char library[16];
    uint64_t floor_ns; /* collector: a call is late by at least this much */
    uint64_t tail;     /* collector */
    uint64_t head;
    struct mpi_state state;
    struct mpi_step steps[MPI_RING_STEPS];
    struct mpi_site sites[MPI_MAX_SITES];
};

static inline unsigned mpi_bucket_of(uint64_t ns)
{
    if (ns >> MPI_VALUE_BITS)
        return MPI_BUCKETS - 1;
    unsigned shift = 63 - MPI_SUB_BITS - (unsigned)__builtin_clzll(ns | 1U << MPI_SUB_BITS);

    return (shift << MPI_SUB_BITS) + (unsigned)(ns >> shift);
}

static inline uint64_t mpi_bucket_middle(unsigned bucket)
{
    unsigned shift = bucket < 2U << MPI_SUB_BITS ? 0 : (bucket >> MPI_SUB_BITS) - 1;

    return ((uint64_t)(bucket - (shift << MPI_SUB_BITS)) << shift) + (1ULL << shift) / 2;
}
