/*
 * The one stream that live capture, a peer and a recording all produce, and that the analysis and
 * the recorder consume. Instants are CLOCK_MONOTONIC of the event's participant. Strings come from
 * the stream's `struct names`. The enums' numbers are in recordings: only append.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/histogram.h"
#include "model/loss.h"
#include "model/participant.h"
#include "model/span.h"

/* How a result's iterations are made, which decides what lies on their critical path. */
enum shape {
    SHAPE_PING_PONG, /* the peer's thread sees each request and answers it */
    SHAPE_ONE_SIDED, /* the peer's device answers: RDMA read and atomic */
    SHAPE_SPIN,      /* one thread reads the clock */
    SHAPE_MARKED,    /* a stretch of the user's program, or a wake-up; there are no gaps */
    SHAPE_COUNT
};

enum series_flag {
    SERIES_VERBS = 1 << 0,          /* a device and a wire lie between the ends */
    SERIES_SOFT_TRANSPORT = 1 << 1, /* the kernel plays the device: rxe, siw */
    SERIES_SLEEPS = 1 << 3,         /* the ends wait for completion events instead of polling */
    SERIES_PEER_REPORTS = 1 << 4,   /* the responders send their iterations, gaps and spans */
    SERIES_INTERRUPTIONS = 1 << 5,  /* iterations are interruptions: all their time is excess */
    SERIES_EXCERPT = 1 << 6,        /* the snapshots cover more time than the iterations do */
    SERIES_WITHDRAWN = 1 << 7,   /* a guess that a better source has replaced: it has no result */
    SERIES_SOCKETS = 1 << 8,     /* the kernel's network stack and a wire lie between the ends */
    SERIES_PACED = 1 << 9,       /* an iteration starts when it was due, and may delay the next */
    SERIES_WAKE_UPS = 1 << 10,   /* from a timer's due time until the thread runs */
    SERIES_TIMESTAMPS = 1 << 11, /* the devices of both ends say when a completion came */
};

/*
 * Opens a result: one per message size or marked name. Ids count up from 0. Sent before the
 * result's iterations, and again if the threshold has changed. The last threshold decides
 * which iterations are outliers.
 */
struct series {
    const char *name; /* the marked name; for `run`, NULL or what sets it apart */
    uint64_t message_bytes;
    uint64_t threshold_ns;
    uint64_t median_ns;       /* of the warm-up; stands in until the first EVENT_LATENCY */
    uint64_t abandoned_count; /* iterations left without an end, beyond those that are sent */
    uint64_t gap_floor_ns;    /* the loops report every gap longer than this */
    uint32_t id;
    uint16_t flags;
    uint8_t shape;
};

enum iteration_flag {
    /*
     * It may be an outlier: it is longer than the threshold, or than a later one may be. A
     * responder's turn is slow if it is longer than halfway from the median to the threshold.
     */
    ITERATION_SLOW = 1 << 0,
    /*
     * Picked without regard to its duration, about one every 2 ms, and by both ends at the same
     * indices. These teach the baseline and line up the two clocks.
     */
    ITERATION_REFERENCE = 1 << 1,
    /*
     * Still under way at end_ns, and in no snapshot. A later iteration with the same series, thread
     * and start takes its place.
     */
    ITERATION_OPEN = 1 << 2,
    /* Left by longjmp, an exception or an exit. With ITERATION_OPEN, end_ns is only a lower bound.
     */
    ITERATION_ABANDONED = 1 << 3,
};

/*
 * The initiator: start, just before the post; middle, the first clock read after it; end, the
 * completion. A responder: start, the end of its previous turn; middle, when it saw request
 * `index`; end, the first clock read after its reply. Without a post (spin, marked), middle equals
 * start. Iterations with a negative index lead in to the measured ones: they are references and
 * never outliers.
 */
struct iteration {
    int64_t index;
    uint64_t start_ns;
    uint64_t middle_ns;
    uint64_t end_ns;
    const char *label; /* a captured argument, if one was asked for */
    /* If set, it takes the median's place, and a reference is not slow. It is not recorded. */
    uint64_t usual_ns;
    uint64_t backlog_ns; /* from its start, for so long an earlier message was still under way */
    uint32_t series;
    uint32_t tid;
    uint16_t cpu;
    uint16_t flags;
};

/* Two successive clock reads of a polling thread, further apart than the series' gap floor. */
struct gap {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t tid;
};

/*
 * Ends a batch: every span, gap, sample and loss that overlaps an iteration sent so far has been
 * sent. A collector gets this by reading the loop's records before it drains the kernel's.
 */
struct sync {
    uint64_t keep_from_ns; /* no later iteration starts before this; 0 if unknown */
    int64_t next_index;    /* no later iteration of `series` has a smaller index */
    uint32_t series;
};

/* All of a result's measured iterations so far. Sent about once a second, and at its end. */
struct latency_snapshot {
    const struct histogram *histogram; /* valid during the call only */
    uint64_t time_ns;
    uint32_t series;
};

/* The loop stood still for whylat's own work. That time belongs to no iteration. */
struct pause {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t series;
};

struct sample {
    uint64_t time_ns;
    uint64_t ip;
    uint64_t offset; /* into `symbol`, or into `object` where that is NULL */
    const char *symbol;
    const char *object;
    uint32_t tid;
    uint16_t cpu;
};

/* A setting or a property of the participant's host; model/facts.h has the keys. The last value
 * holds. */
struct fact {
    const char *key;
    const char *value;
};

/* A counter of the port or the CPU grew by `increase` between two reads. 0 shows that it exists. */
struct counter {
    const char *name;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t increase;
    uint8_t role;
};

enum counter_role {
    COUNTER_RETRY,
    COUNTER_RNR,
    COUNTER_SEQUENCE_ERROR,
    COUNTER_PAUSE, /* Ethernet pause and PFC frames */
    COUNTER_SMI,
    COUNTER_STEAL_NS,
    COUNTER_CONGESTION, /* ECN, and waits for InfiniBand credits */
    COUNTER_LOST_DATAGRAM,
    COUNTER_ROLE_COUNT
};

/* Local time minus the participant's, from the control channel: a one-sided peer has no iterations.
 */
struct clock_offset {
    int64_t offset_ns;
    uint64_t error_ns;
};

#define ROW_TEXTS 8
#define ROW_NUMBERS 24

/* A row of a named table, for the results of `count` and `profile`; they define the columns. */
struct row {
    const char *table;
    const char *texts[ROW_TEXTS];
    uint64_t numbers[ROW_NUMBERS];
};

enum event_type {
    EVENT_SPAN,
    EVENT_GAP,
    EVENT_ITERATION,
    EVENT_SAMPLE,
    EVENT_LOSS,
    EVENT_SYNC,
    EVENT_SERIES,
    EVENT_LATENCY,
    EVENT_FACT,
    EVENT_NOTE,
    EVENT_COUNTER,
    EVENT_CLOCK_OFFSET,
    EVENT_ROW,
    EVENT_PARTICIPANT,
    EVENT_PAUSE,
    EVENT_TYPE_COUNT
};

struct event {
    uint8_t type;
    uint16_t participant;
    union {
        struct span span;
        struct gap gap;
        struct iteration iteration;
        struct sample sample;
        struct loss loss;
        struct sync sync;
        struct series series;
        struct latency_snapshot latency;
        struct fact fact;
        const char *note; /* a sentence for the foot of the report */
        struct counter counter;
        struct clock_offset clock_offset;
        struct participant described;
        struct pause pause;
        const struct row *row; /* valid during the call only */
    };
};

/* Where events go. `accept` returns 0, or a negative errno that ends the measurement. */
struct sink {
    int (*accept)(void *context, const struct event *event);
    void *context;
};

static inline int sink_send(const struct sink *sink, const struct event *event)
{
    return sink->accept(sink->context, event);
}
