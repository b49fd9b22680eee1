/*
 * What a client asks of an end, be that a worker on its own host or a server, and the answers.
 * docs/serve.md has the protocol. The numbers cross the network: only append.
 */
#pragma once

#include <stddef.h>

#include "loop/loop.h"
#include "model/mesh.h"

#define MESSAGE_MAX_BYTES 4096 /* of an encoded body, events aside */
#define MESSAGE_MAX_WAIT_NS (3600 * NS_PER_SECOND)

enum message_type {
    /* Each of these gets a reply. */
    MESSAGE_OPEN,
    MESSAGE_CONNECT,
    MESSAGE_TRACE,
    MESSAGE_BEGIN,
    MESSAGE_RUN, /* a responder gives two: as its loop starts, and when that has stopped */
    MESSAGE_END,
    MESSAGE_FINISH,
    /* These act on a running loop, and get none. */
    MESSAGE_STOP,
    MESSAGE_LIMITS,

    MESSAGE_PING,
    MESSAGE_PONG,
    MESSAGE_REPLY,
    MESSAGE_EVENTS,

    /* In place of all the above: the server measures against another, and sums that up. */
    MESSAGE_ORDER,
    MESSAGE_SUMMARY,

    /* A server opens its end of the flow, and replies. A worker replies when the flow has ended. */
    MESSAGE_LOAD,
    MESSAGE_TYPE_COUNT
};

struct open_request {
    uint64_t transport; /* the engine's number */
    uint64_t operation;
    uint64_t first_bytes;
    uint64_t last_bytes;
    uint64_t timeout_ns;
    uint64_t cpu_plus_one;        /* 0: any */
    uint64_t client_cpu_plus_one; /* 0 unless the client is on the server's kernel */
    struct engine_address address;
};

struct trace_request {
    bool enabled;
    bool stacks;
    uint64_t sources;
};

struct run_request {
    struct loop_plan plan;
    uint64_t series;
    bool warm_up;
};

enum trace_reply_flag {
    TRACE_RECORDS_FOLLOW = 1 << 0,
    TRACE_SHARES_CPU = 1 << 1, /* the server has no CPU for its collector */
};

struct reply {
    uint64_t
        error; /* a positive errno, explained by `text`; without one, END may give a note there */
    /*
     * The greeting: the server's --cpu plus one, or 0. OPEN: the CPU. CONNECT: the series flags.
     * TRACE: the flags above. BEGIN: the exact count. RUN: the poll time.
     * LOAD: whether the flow shares the CPU of a loop.
     */
    uint64_t value;
    bool nothing_to_time;
    char text[FAILURE_BYTES];
    struct engine_address address; /* in the greeting, a hash of the boot id */
};

struct ping {
    uint64_t client_ns;
    uint64_t server_ns;
};

#define ORDER_OPTIONS 32
#define ORDER_PERCENTILES 16
#define PERCENT_SCALE 1000000

struct order {
    char host[256]; /* "" only asks whether the server is there */
    uint64_t port;
    uint64_t transport;
    uint64_t operation_plus_one; /* 0: the engine's choice */
    uint64_t bytes;
    uint64_t iterations;
    uint64_t duration_ns;
    uint64_t interval_ns;
    uint64_t threshold_ns;
    uint64_t timeout_ns;
    bool trace;
    uint64_t options_plus_one[ORDER_OPTIONS]; /* the engine's own numbers, in order; 0: not given */
    uint64_t percents[ORDER_PERCENTILES];     /* whose percentiles are wanted */
};

struct summary {
    char error[400];  /* "" if there was none */
    struct pair pair; /* without its hosts and texts */
    char cause_names[PAIR_CAUSES][128];
    uint64_t percentiles_ns[ORDER_PERCENTILES];
    struct losses losses;
};

struct message {
    enum message_type type;
    union {
        struct open_request open;
        struct engine_address peer; /* CONNECT and LOAD */
        struct trace_request trace;
        uint64_t message_bytes; /* BEGIN */
        struct run_request run;
        bool complete; /* END */
        struct loop_limits limits;
        struct ping ping;
        struct reply reply;
        struct order order;
        struct summary summary;
        struct {
            const uint8_t *bytes; /* one block of store/event_codec.h */
            size_t size;
        } events;
    };
};

/* Writes the body of any type but MESSAGE_EVENTS, and returns its length. */
size_t message_encode(const struct message *message, uint8_t body[MESSAGE_MAX_BYTES]);
/* Any bytes are safe to pass: every field that comes out is in range. Returns 0 or -EPROTO. */
int message_decode(uint32_t type, const uint8_t *body, size_t size, struct message *message);
