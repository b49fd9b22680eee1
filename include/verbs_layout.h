/*
 * The memory that libwhylat-verbs.so shares with whylat. It is a region as in mark_layout.h, with
 * other blocks, and the journal is the first. The two come from one build, so there is no version.
 * Any thread of the program may write to any block. Instants are its CLOCK_MONOTONIC.
 */
#pragma once

#include "whylat/mark_layout.h"

#define VERBS_VARIABLE "WHYLAT_VERBS_TRACER"

enum {
    VERBS_BLOCK_JOURNAL = 16,
    VERBS_BLOCK_TRACKS,
    VERBS_BLOCK_POLLS,
    VERBS_BLOCK_QUEUE,
};

enum verbs_operation {
    VERBS_SEND,
    VERBS_WRITE,
    VERBS_READ,
    VERBS_ATOMIC,
    VERBS_OTHER,
    VERBS_OPERATIONS
};

/* An operation's number is that of its signalled track. */
#define VERBS_TRACK_UNSIGNALLED VERBS_OPERATIONS
#define VERBS_TRACK_REPLY (2 * VERBS_OPERATIONS)
#define VERBS_TRACKS (VERBS_TRACK_REPLY + 1)

#define VERBS_NAMED_PAIRS 128 /* of a process; later queue pairs share their tracks */
#define VERBS_DEVICE_BYTES 64

/* Of a track, only the threshold, the histogram and the counts of losses are used. */
struct verbs_tracks {
    struct whylat_block block;
    char device[VERBS_DEVICE_BYTES];
    uint32_t qp_number;
    uint32_t is_shared;
    struct whylat_track tracks[VERBS_TRACKS];
};

/* Of a completion queue. */
struct verbs_polls {
    struct whylat_block block;
    uint64_t empty_ns;   /* the start of the last poll that left it empty */
    uint64_t earlier_ns; /* and of the one before */
    uint64_t is_armed;   /* the program asks for completion events */
    uint64_t padding[12];
};

#define VERBS_TICKET_DONE (1ULL << 63)

struct verbs_request {
    uint64_t ticket; /* its position plus one, once it is written */
    uint64_t wr_id;
    uint64_t start_ns;
    uint64_t posted_ns; /* 0 until the post call has returned */
    uint32_t tid;
    uint32_t track;
};

#define VERBS_MOST_REQUESTS 16384

/* A queue pair's latest requests, each at its position modulo their number, a power of two. */
struct verbs_queue {
    struct whylat_block block;
    uint32_t tracks; /* offsets in the region */
    uint32_t polls;
    uint64_t tail; /* all before this position are done */
    uint64_t padding[13];
    struct verbs_request requests[];
};

enum verbs_record_flag {
    VERBS_REFERENCE = 1 << 0,
    VERBS_ABANDONED = 1 << 1,
    VERBS_ARMED = 1 << 2,
    VERBS_OTHER_THREAD = 1 << 3, /* posted it */
    VERBS_SPINNING = 1 << 4,     /* the last two empty polls came close together */
};

/* A request that was slow, failed, or is a reference. An instant that is unknown is 0. */
struct verbs_record {
    uint64_t start_ns;
    uint64_t posted_ns;
    uint64_t asked_ns;    /* the post call of the signalled request that completed this one */
    uint64_t launched_ns; /* the end of that call */
    uint64_t empty_ns;
    uint64_t end_ns;
    uint64_t index;
    uint32_t tracks;
    uint32_t tid;
    uint16_t cpu;
    uint8_t track;
    uint8_t flags;
    uint32_t status; /* enum ibv_wc_status */
};

struct verbs_slot {
    uint64_t ticket; /* its position plus one, once it is written */
    struct verbs_record record;
};

#define VERBS_RECORDS 8192

struct verbs_journal {
    struct whylat_block block;
    uint64_t head;
    uint64_t pair_count;
    uint64_t untimed;     /* requests */
    uint64_t is_bypassed; /* the program has taken a queue of the device into its own hands */
    uint64_t padding_0[11];

    uint64_t tail; /* tracer */
    uint64_t padding_1[15];

    struct verbs_slot slots[VERBS_RECORDS];
};
