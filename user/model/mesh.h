/* Many hosts, measured pair by pair, and what is suspect among them. */
#pragma once

#include "model/report.h"

#define PAIR_CAUSES 4
#define MESH_NO_HOST UINT32_MAX

/* Where a pair's time went. */
enum pair_place {
    PLACE_FROM,
    PLACE_TO,
    PLACE_FABRIC,
    PLACE_COUNT
};

struct pair_cause {
    const char *name;
    uint64_t ns;
    uint64_t count;
    uint8_t kind;
    uint8_t place;
};

struct pair {
    const char *error; /* NULL if it was measured to the end */
    struct latency latency;
    uint64_t covered_ns;
    uint64_t excess_ns;
    uint64_t typical_ns[PLACE_COUNT]; /* the median's parts; all 0 unless both ends were traced */
    uint64_t lost_ns[PLACE_COUNT];    /* the outliers' causes, without whylat's own work */
    uint64_t retry_ns;                /* the part of the fabric's that waited for a resend */
    struct pair_cause causes[PAIR_CAUSES]; /* largest first; unused ones have no ns */
    uint32_t from;
    uint32_t to;
};

enum suspect_kind {
    SUSPECT_UNREACHABLE,
    SUSPECT_PORT,
    SUSPECT_LINK,
    SUSPECT_HOST,
};

struct suspect {
    const char *reason;
    uint32_t hosts[2]; /* the second is MESH_NO_HOST but for a link */
    uint32_t pair;     /* the place of a link among the pairs */
    uint8_t kind;
};

struct mesh_host {
    const char *name;
    const char *error; /* why it cannot be reached; else NULL */
};

struct mesh {
    struct names *names;
    const char *transport;
    VECTOR(struct mesh_host) hosts;
    VECTOR(struct pair) pairs;
    VECTOR(struct suspect) suspects;
    struct losses losses;
    uint64_t usual_ns; /* the median round trip of a healthy pair */
    uint32_t rounds;
    uint32_t untraced_count; /* of the measured pairs */
    uint32_t cleared_count;  /* links that stood out once, and not when measured again */
    bool was_stopped;
    bool wants_trace;
};

const char *suspect_kind_name(enum suspect_kind kind);
/* NULL for the fabric. */
const char *mesh_host_at(const struct mesh *mesh, const struct pair *pair, enum pair_place place);
void mesh_free(struct mesh *mesh);

static inline bool pair_is_traced(const struct pair *pair)
{
    return pair->typical_ns[PLACE_FROM] || pair->typical_ns[PLACE_TO] ||
           pair->typical_ns[PLACE_FABRIC];
}
