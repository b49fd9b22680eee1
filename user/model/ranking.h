/* The hosts of several recordings, by the time that each lost. */
#pragma once

#include "base/map.h"
#include "model/report.h"

struct ranked_cause {
    struct culprit culprit; /* without pid, cpu and side */
    uint64_t count;
    uint64_t ns;
    uint64_t worst_ns;
    uint64_t hosts; /* that it struck */
};

struct ranked_causes {
    VECTOR(struct ranked_cause) list; /* largest first */
    struct map places;
};

/* A host; or the path between two, which gets the fabric's time and the unexplained. */
struct ranked_host {
    const char *name;
    const char *peer;       /* NULL unless it is a path */
    const char *worst_file; /* the recording that holds `worst_ns` */
    uint64_t recordings;
    uint64_t measured_ns;
    uint64_t lost_ns;   /* the causes' ns plus unexplained_ns */
    uint64_t steady_ns; /* the part of lost_ns that is a slow median */
    uint64_t p50_ns;    /* of its slowest result; 0 for one end of a path */
    uint64_t p99_ns;
    uint64_t unexplained_ns;
    uint64_t worst_ns; /* the most that one cause added to one iteration */
    struct ranked_causes causes;
};

struct ranked_result {
    const char *file;
    const char *host;
    const char *peer; /* NULL if it ran on one host */
    const char *test; /* equal for results whose medians should be; may be NULL */
    struct cause_list typical;
    struct series series;
    struct latency latency;
    uint64_t outlier_count;
    uint64_t excess_ns;
    uint64_t covered_ns;
};

struct ranking {
    struct names *names;
    VECTOR(struct ranked_host) hosts; /* the most lost in a second first */
    struct ranked_causes causes;      /* over all hosts */
    VECTOR(struct ranked_result) results;
    VECTOR(const char *) unread; /* files */
    VECTOR(const char *) notes;
    const char *narrowed; /* the words of its scope */
    uint64_t recordings;
    struct losses losses;
};

static inline uint64_t ranked_ns_per_second(const struct ranked_host *host)
{
    unsigned __int128 scaled = (unsigned __int128)host->lost_ns * 1000000000;

    return host->measured_ns ? (uint64_t)(scaled / host->measured_ns) : 0;
}
