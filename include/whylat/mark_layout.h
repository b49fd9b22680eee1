/*
 * The memory that a marked program shares with whylat. Programs include mark.h, not this.
 * SPDX-License-Identifier: MIT
 *
 * A region is a memfd, sealed against shrinking: a control block, then blocks in the order of their
 * making. Programs outlive the whylat that they were built with, so a version's layout never
 * changes; `magic` and `version` keep their places in every version. In version 1 a track ends
 * before `earlier_ns`.
 */
#ifndef WHYLAT_MARK_LAYOUT_H
#define WHYLAT_MARK_LAYOUT_H

#include <stdint.h>

#define WHYLAT_LAYOUT_VERSION 2
#define WHYLAT_MAGIC 0x4d74616c796877ULL /* "whylatM" */
#ifndef WHYLAT_REGION_NAME               /* whylat's own libraries have regions of other kinds */
#define WHYLAT_REGION_NAME "whylat-marks"
#endif
#define WHYLAT_REGION_LIMIT (1ULL << 30)
#define WHYLAT_FIRST_BLOCK 4096
/* Mapped one at a time, so that mlockall() pins little. A padding block fills a chunk's end. */
#define WHYLAT_CHUNK_BYTES (1ULL << 20)

/* The environment variable holds the invitation's first three fields, as "%lx:%lx:%lx". */
#ifndef WHYLAT_INVITATION_VARIABLE
#define WHYLAT_INVITATION_VARIABLE "WHYLAT_TRACER"
#endif
#define WHYLAT_SOCKET_FORMAT "whylat-%016lx"

/* Lets a new process start measuring at once, and hand its region to the tracer's socket. */
struct whylat_invitation {
    uint64_t address; /* names an abstract socket; its low half is the session */
    uint64_t secret;
    uint64_t threshold_ns; /* 0: the tracer will set one for each track */
    uint64_t reference_period_ns;
};

#define WHYLAT_REFERENCE_PERIOD_NS 2000000
/* A program switches itself off when the heartbeat has stood still for this long. */
#define WHYLAT_LEASE_NS 5000000000ULL

struct whylat_control {
    uint64_t magic;
    uint32_t version;
    uint32_t session;          /* tracer: not 0 while it listens */
    uint32_t pid;              /* in the program's own namespace, as are all thread ids here */
    uint32_t finished_session; /* tracer: the one that has taken its last figures */
    struct whylat_invitation invitation; /* tracer */
    uint64_t padding_0[9];

    uint64_t heartbeat; /* tracer */
    uint64_t padding_1[15];

    uint64_t used;   /* the end of the last complete block */
    uint64_t missed; /* spans that could not be measured at all */
};

enum {
    WHYLAT_BLOCK_PADDING = 1,
    WHYLAT_BLOCK_RING = 2,
    WHYLAT_BLOCK_TRACK = 3
};

struct whylat_block {
    uint32_t type;
    uint32_t size;
};

/* Picked for when it began, not for how long it took. */
#define WHYLAT_RECORD_REFERENCE 1

struct whylat_record {
    uint64_t start_ns; /* CLOCK_MONOTONIC */
    uint64_t end_ns;
    uint64_t index;
    uint32_t track; /* its offset in the region */
    uint32_t tid;
    uint32_t session;
    uint16_t cpu; /* at the end; slow spans only */
    uint16_t flags;
};

#define WHYLAT_RING_RECORDS 4096

/* A thread's slow and reference spans. When the thread has ended, a new one takes it over. */
struct whylat_ring {
    struct whylat_block block;
    uint64_t head;
    uint32_t tid;
    uint32_t padding_0[27];

    uint64_t tail; /* tracer */
    uint64_t padding_1[15];

    struct whylat_record records[WHYLAT_RING_RECORDS];
};

#define WHYLAT_NAME_BYTES 120
#define WHYLAT_SUB_BITS 6    /* 64 buckets to an octave */
#define WHYLAT_VALUE_BITS 40 /* 18 minutes; longer spans share the last bucket */
#define WHYLAT_BUCKETS ((WHYLAT_VALUE_BITS - WHYLAT_SUB_BITS + 1) << WHYLAT_SUB_BITS)

/*
 * Until a track has a threshold, its thread records the first spans, and then each one that is
 * both twice the shortest and this much longer. No threshold taken from the data is lower.
 */
#define WHYLAT_FIRST_SPANS 32
#define WHYLAT_MIN_EXCESS_NS 1000

#define WHYLAT_EARLIER_SPANS 256

/* One name on one thread. The program clears it, from the threshold on, for each session. */
struct whylat_track {
    struct whylat_block block;
    char name[WHYLAT_NAME_BYTES];

    uint32_t session;
    uint32_t tid;
    uint64_t offset;       /* of this block */
    uint64_t threshold_ns; /* tracer */
    uint64_t open_ns;      /* the start of the latest span, or 0 once it has ended */
    uint64_t count;
    uint64_t sum_ns;
    double sum_of_squares;
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t next_reference_ns;
    uint64_t first_index; /* `count` when this thread took the track over */
    uint64_t dropped;     /* slow spans that found the ring full */
    uint64_t earlier_count;
    uint64_t unlisted;  /* spans under way that found no room in earlier_ns */
    uint64_t abandoned; /* spans that earlier threads left open */
    uint64_t last_ns;   /* the latest span, if the buckets and sums are one short of `count` */

    uint32_t buckets[WHYLAT_BUCKETS]; /* these wrap */
    /* A hash set: the starts of spans that were still under way when another began. */
    uint64_t earlier_ns[WHYLAT_EARLIER_SPANS];
};

/* A double's exponent and first digits are the bucket, and counting zeros is slow on AMD. */
static inline uint64_t whylat_bucket_of(uint64_t ns)
{
    double value = (double)(int64_t)ns;
    uint64_t bits = 0;

    if (__builtin_expect(ns >> WHYLAT_VALUE_BITS != 0, 0))
        return WHYLAT_BUCKETS - 1;
    __builtin_memcpy(&bits, &value, sizeof(bits));
    bits = (bits >> (52 - WHYLAT_SUB_BITS)) - ((1022 + WHYLAT_SUB_BITS) << WHYLAT_SUB_BITS);
    return ns >> WHYLAT_SUB_BITS ? bits : ns;
}

#endif
