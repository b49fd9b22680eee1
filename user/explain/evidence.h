/* All that is known about one iteration, on the local clock. Attribution reads nothing else. */
#pragma once

#include "model/report.h"

/* The most participants that one message visits, the local one included. */
#define MAX_PARTIES 4

enum turn_state {
    TURN_UNKNOWN, /* the peer has not said */
    TURN_PROMPT,  /* it reported nothing slow around this request */
    TURN_TIMED,   /* seen_ns and replied_ns hold */
};

/* What a responder did with the message. */
struct turn {
    uint64_t seen_ns;
    uint64_t replied_ns;
    uint8_t state;
};

/* Each is 1 << enum counter_role, for the port counters that rose meanwhile. */
struct troubles {
    uint8_t out;
    uint8_t back;
};

enum missing {
    MISSING_NONE,
    MISSING_SHORT, /* only what was shed */
    MISSING_ANY,
};

struct evidence {
    struct iteration iteration; /* without its backlog: it starts that much later */
    /* Each party's thread: its gaps, its spans, and those of a CPU while it was queued there. */
    struct timeline spans;
    struct sample_list samples;
    struct turn turns[MAX_PARTIES - 1]; /* in the order of the visits */
    struct troubles troubles;
    enum missing missing;
};

static inline bool evidence_is_incomplete(const struct evidence *evidence)
{
    return evidence->missing != MISSING_NONE;
}

static inline uint64_t evidence_duration(const struct evidence *evidence)
{
    return evidence->iteration.end_ns - evidence->iteration.start_ns;
}

static inline void evidence_free(struct evidence *evidence)
{
    vector_free(&evidence->spans);
    vector_free(&evidence->samples);
}
