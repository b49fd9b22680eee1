/* What the analysis concludes, and every output format reads. Instants are on the local clock. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "model/event.h"
#include "model/facts.h"

/* One thread of a chain of waits. */
struct hop {
    const struct hop *waiter; /* NULL for the traced thread */
    const char *comm;         /* may be NULL */
    const char *waits_for;    /* NULL while it runs */
    uint32_t pid;
    uint32_t tid;
};

/* Who or what is blamed. The fields are those of struct span. */
struct culprit {
    const char *name;
    const char *detail;
    const char *source;
    const struct root *root; /* where a wait was followed to; else NULL */
    const char *call_site;   /* "before MPI_Send in ...": where its rank lost the time */
    uint32_t rank;           /* plus 1; 0 outside MPI */
    uint32_t pid;
    uint32_t tid; /* of the waker */
    uint16_t cpu;
    uint16_t participant;
    uint8_t kind;
    uint8_t mechanism;
    bool self;
    bool sampled;
};

/* Roots and hops belong to the report's `chains`. */
struct root {
    struct culprit culprit;
    const struct hop *hop; /* the last thread */
    const char *stack;
    uint64_t address;
};

/* What culprit_same compares, without padding, for a map. */
struct culprit_key {
    const char *name;
    const char *detail;
    const char *source;
    uint16_t kind;
    uint16_t participant;
    uint16_t self;
    uint16_t mechanism;
    const char *root_name;
    const char *root_detail;
    uint32_t root_kind; /* plus 1 */
    uint32_t rank;
};

/* A wait goes by its root, whichever thread passed the wake-up on. */
struct culprit_key culprit_key_of(const struct culprit *culprit);

static inline const struct culprit *culprit_root(const struct culprit *culprit)
{
    return culprit->root ? &culprit->root->culprit : culprit;
}

static inline struct culprit culprit_of_span(const struct span *span, unsigned participant)
{
    return (struct culprit){.name = span->name,
                            .detail = span->detail,
                            .source = span->source,
                            .pid = span->pid,
                            .cpu = span->cpu,
                            .kind = span->kind,
                            .participant = (uint16_t)participant,
                            .self = span->flags & SPAN_SELF,
                            .mechanism = span->mechanism,
                            .sampled = span->flags & SPAN_SAMPLED,
                            .tid = span->waker.tid};
}

struct cause {
    struct culprit culprit;
    uint64_t start_ns;  /* when it first cost time */
    uint64_t ns;        /* its part of the excess */
    uint64_t traced_ns; /* the part of `ns` that lay between tracepoints */
    uint64_t address;
    const char *stack;
};

enum timeline_role {
    TIMELINE_OWN,
    TIMELINE_GAP,    /* between two clock reads; it has the kind KIND_STALL */
    TIMELINE_ROOT,   /* what a part of a sleep waited for in the end */
    TIMELINE_LINK,   /* the thread of `hop` was waited for, and then woke its waiter */
    TIMELINE_WAITED, /* it slept in turn */
};

/* A span near an outlier, blamed or not. */
struct timeline_span {
    struct span span;
    uint16_t participant;
    uint8_t role;
    const struct hop *hop;   /* of the last three roles */
    const struct root *root; /* of TIMELINE_ROOT */
};

NAMED_VECTOR(cause_list, struct cause);
NAMED_VECTOR(timeline, struct timeline_span);
NAMED_VECTOR(sample_list, struct sample);

enum outlier_state {
    OUTLIER_ENDED,
    OUTLIER_OPEN, /* its duration is what it had reached */
    OUTLIER_ABANDONED,
};

/* The longest iteration, known only from the histogram. It has no start, thread or causes. */
#define OUTLIER_UNKNOWN_ITERATION (-1)

struct outlier {
    int64_t iteration;
    uint64_t start_ns;
    uint64_t duration_ns;
    /* Duration minus the median, or in MPI what all ranks waited: the causes plus the unexplained.
     */
    uint64_t excess_ns;
    uint64_t unexplained_ns;
    const char *label;
    uint32_t tid;
    uint32_t rank; /* that waited longest, plus 1; 0 outside MPI */
    uint8_t state;
    bool incomplete;
    struct cause_list causes; /* largest first */
    struct timeline timeline; /* by start; an enclosing span comes first */
    struct sample_list samples;
};

struct cause_total {
    struct culprit culprit; /* pid and cpu are those of its worst occurrence */
    uint64_t count;         /* outliers that it had a part in */
    uint64_t ns;
    uint64_t worst_ns;
    uint64_t period_ns;   /* 0 unless it recurs regularly */
    uint64_t burst_count; /* 0 unless it comes in bursts */
    uint64_t address;
    const char *stack;
    bool several_pids; /* more than one process had this name */
};

struct latency {
    uint64_t count, min, p50, mean, stddev, p99, p99_9, max;
};

/* One sampled address, inside the outliers and in the rest of the run. */
struct sample_total {
    struct sample sample;
    uint64_t in_outliers;
    uint64_t elsewhere;
};

struct brief_outliers;

NAMED_VECTOR(pause_list, struct pause);

struct result {
    struct series series;
    struct latency latency;
    struct histogram *histogram;
    uint64_t start_ns; /* of the first and last iteration seen */
    uint64_t end_ns;
    uint64_t outlier_count;
    uint64_t incomplete_count;
    uint64_t open_count;      /* iterations, outliers or not, that were under way at the end */
    uint64_t abandoned_count; /* or were left without their end */
    uint64_t excess_ns;
    uint64_t unexplained_ns;
    uint64_t unexplained_count; /* outliers of which more than a tenth is unexplained */
    uint64_t unexplained_worst_ns;
    uint64_t samples_in_outliers;
    uint64_t samples_elsewhere;
    uint64_t paused_ns;
    struct pause_list pauses;                   /* the first of them */
    VECTOR(struct cause_total) causes;          /* over all outliers, largest first */
    struct cause_list typical;                  /* of a program: what its median consists of */
    VECTOR(struct outlier) outliers;            /* the worst, worst first */
    const struct brief_outliers *more_outliers; /* may be NULL; an outlier_reader reads both */
    VECTOR(struct sample_total) samples;        /* most often in outliers first */
};

struct advice {
    const char *remedy;  /* its name in docs/advice.md */
    const char *text;    /* what is wrong on this host, and what to do */
    const char *command; /* to paste; may be NULL */
    uint64_t ns;         /* the lost time that it could win, over all results */
    uint8_t kind;
    uint16_t participant;
};

struct counter_total {
    const char *name;
    uint64_t increase;
    uint8_t role;
    uint16_t participant;
};

struct note {
    const char *text;
    uint16_t participant;
};

struct member {
    struct participant described;
    struct facts facts;
};

NAMED_VECTOR(members, struct member);

/* Adds all up to `id` that are missing, as participants apart. NULL when out of memory. */
struct member *members_need(struct members *members, unsigned id);
/* Takes EVENT_FACT and EVENT_PARTICIPANT. Returns 0 or -ENOMEM. */
int members_add(struct members *members, const struct event *event);
void members_free(struct members *members);

/* Keeps one copy of each hop and root. Zeroed is empty. */
struct chains {
    struct map hops;
    struct map roots;
};

/* These two give NULL when out of memory. Past a limit, they leave out ids and stacks. */
const struct hop *chains_hop(struct chains *chains, struct hop hop);
const struct root *chains_root(struct chains *chains, const struct root *root);
void chains_free(struct chains *chains);

struct report {
    struct chains chains;
    struct members participants;
    struct losses losses;
    VECTOR(struct result) results;
    VECTOR(struct advice) advice; /* largest win first */
    VECTOR(struct counter_total) counters;
    VECTOR(struct note) notes;
    VECTOR(struct row) rows;
    struct job *job; /* NULL outside MPI */
};

/* Any number is safe: a participant that the report lacks is apart, and has no facts. */
const struct facts *report_facts(const struct report *report, unsigned participant);
struct participant report_participant(const struct report *report, unsigned participant);

/* NULL if that series has none. */
const struct result *report_result(const struct report *report, uint32_t series);

const char *outlier_state_name(enum outlier_state state);
struct latency latency_of(const struct histogram *histogram);
/* Whether two causes belong in one line of a table: all but pid, tid and cpu agree. */
bool culprit_same(const struct culprit *a, const struct culprit *b);
/* An order that depends on the text alone, so that a replay sorts as the live run did. */
int culprit_compare(const struct culprit *left, const struct culprit *right);
/* The name of the participant's host, or NULL. */
const char *report_host(const struct report *report, unsigned participant);
/* "kworker/5:1 running vmstat_update", or a chain with its root. Not yet PRINTABLE. */
char *culprit_describe(const struct culprit *culprit, char *out, size_t size);

void outlier_free(struct outlier *outlier);
void result_free(struct result *result);
void report_free(struct report *report);
