/*
 * An engine moves one message at a time; the loop around it reads the clock. Each end's engine
 * lives in a process of its own, already pinned to its CPU, and is called in this order:
 *
 *   open      the initiator, then the responder, which gets the initiator's address
 *   connect   both ends at the same time
 *   begin     once per message size: the responder, then the initiator
 *     initiator: post, shadow, poll until the reply is there; again and again
 *     responder: poll until a request is there, post, shadow; a one-sided one only polls
 *   end       the initiator, then the responder; no message is in flight
 *   close     always, even after a failed open
 *
 * The loop may pause between any two iterations. Engines log nothing: they set `failure`, so that
 * the cause and the fix also reach a client on another host.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/failure.h"
#include "base/macros.h"
#include "loop/settings.h"
#include "model/event.h"

#define ENGINE_ADDRESS_BYTES 256
#define ENGINE_MAX_FACTS 24
#define ENGINE_SHARED_BYTES 4096
/* The longest that a poll may block, in an engine with SERIES_SLEEPS. */
#define ENGINE_MAX_SLEEP_MS 50
/* From begin: a passive perftest server has seen its client through. */
#define ENGINE_NOTHING_TO_TIME 1

/* What the other end needs to know. It crosses the network: fix its byte order, and check it. */
struct engine_address {
    uint32_t length;
    uint8_t bytes[ENGINE_ADDRESS_BYTES];
};

struct engine_options {
    /* Under `serve`: the server's own, with the client's operation, sizes and timeout. */
    const struct run_settings *settings;
    enum role role;
    const struct engine_address *initiator; /* for the responder; else NULL */
    /* The two ends of the control connection; AF_UNSPEC where there is none. */
    struct sockaddr_storage local_address;
    struct sockaddr_storage peer_address;
    bool is_load;      /* it carries the flow of --load */
    void *shared_page; /* zeroed, and mapped by both ends when they are on one host; else NULL */
};

struct engine_fact {
    char key[32];
    char value[96];
};

struct engine_info {
    char summary[192]; /* starts the headline: "mlx5_0:1  RC write  inline 220  MTU 4096 ..." */
    char device[64];   /* the RDMA port whose counters to read; "" for none */
    uint8_t port;
    uint8_t operation;      /* enum operation, if the engine has several */
    uint8_t shape;          /* enum shape */
    uint16_t flags;         /* enum series_flag */
    uint64_t message_limit; /* -a stops at this size (UD); 0: no limit */
    uint32_t fact_count;
    struct engine_fact facts[ENGINE_MAX_FACTS];
};

/* The caller zeroes it. */
struct engine {
    void *state;
    struct engine_address address; /* set by open */
    struct engine_info info;       /* complete after connect */
    struct failure failure;
    char note[256]; /* set by end, for the report */
};

struct engine_trouble {
    uint64_t count;
    enum counter_role role;
};

/* Each returns 0 or a negative errno. All but open, post and poll may be NULL; an engine without a
 * peer has no use for the last two. */
struct engine_ops {
    int (*open)(struct engine *engine, const struct engine_options *options);
    /* `peer` is empty with settings->perftest: the engine then finds its peer by itself. */
    int (*connect)(struct engine *engine, const struct engine_address *peer);
    /* Sets *exact_count, otherwise 0, if a foreign peer expects just so many iterations. */
    int (*begin)(struct engine *engine, uint64_t message_bytes, uint64_t *exact_count);

    /* These three are timed: no allocation, lock or fault, and no needless syscall. */
    int (*post)(struct engine *engine);
    /* Work that can wait until the message is in flight: reaping, reposting receives. */
    int (*shadow)(struct engine *engine);
    /* Looks once. Returns 1 if the message has arrived, 0 if not yet. */
    int (*poll)(struct engine *engine);
    /* After a slow iteration: what has gone wrong on the way since the last call. */
    struct engine_trouble (*take_trouble)(struct engine *engine);

    /* After a recorded iteration: when the device says that its message came; 0 if unknown. */
    uint64_t (*arrival_ns)(struct engine *engine);
    /*
     * In place of the timed calls, at both ends of a --load flow: sends or takes in what it can,
     * or blocks for up to ENGINE_MAX_SLEEP_MS. The initiator sets the bytes delivered so far.
     */
    int (*flood)(struct engine *engine, uint64_t *delivered_bytes);

    /* `complete` is false after a failure, or an interruption short of the exact count. */
    int (*end)(struct engine *engine, bool complete);
    /* After a silence of settings->timeout_ns: may set the failure. */
    void (*explain_silence)(struct engine *engine);
    void (*close)(struct engine *engine);
};

/* A setting for the report and the recording, such as "mtu". */
void engine_add_fact(struct engine *engine, const char *key, const char *format, ...)
    PRINTF_LIKE(3);
