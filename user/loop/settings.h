/* What a latency loop is asked to do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "loop/engine_option.h"

#define RUN_DEFAULT_PORT 18515
#define RUN_DEFAULT_MESSAGE_BYTES 2
#define RUN_ATOMIC_BYTES 8
#define RUN_ALL_SIZES_LIMIT (8U << 20) /* where -a ends */
#define RUN_MESSAGE_LIMIT (1U << 30)
#define RUN_ANY_CPU (-1)

/* These numbers cross the network: only append. */
enum operation {
    OPERATION_WRITE,
    OPERATION_SEND,
    OPERATION_READ,
    OPERATION_ATOMIC,
    OPERATION_COUNT
};

/* By the enum, and NULL-terminated. */
extern const char *const operation_names[];

struct engine_type;

struct run_settings {
    const struct engine_type *engine; /* NULL: not chosen yet */
    struct engine_settings engine_settings;
    enum operation operation;
    bool operation_given; /* otherwise the engine may prefer another */
    /* One series for each doubling from the first size to the last. */
    uint64_t first_bytes;
    uint64_t last_bytes;
    /* Of each series, whichever comes first. 0 is no limit. */
    uint64_t iterations;
    uint64_t duration_ns;
    uint64_t interval_ns;  /* from one post to the next; 0: back to back */
    uint64_t threshold_ns; /* 0: chosen from the warm-up */
    uint64_t timeout_ns;   /* a peer that is silent for this long has failed */
    int cpu;
    int peer_cpu;
    bool keep_samples; /* every duration, for the observer; needs `iterations` */

    const char *host;  /* the server; or, with `listens`, the address to bind. May be NULL */
    uint16_t port;     /* TCP */
    const char *token; /* may be NULL */
    /*
     * The peer is one of perftest's programs. There is then one end only, an initiator, whose
     * engine speaks their protocol by itself: as the client, or with `listens` as the server.
     */
    bool perftest;
    bool listens;
};

/* One series of the default size, without an end. */
struct run_settings run_settings_default(void);
