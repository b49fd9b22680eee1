/*
 * Gathers all that one host knows about its loops: their records, the kernel's spans, samples,
 * counters and facts. `run` has one for one or both ends, and `serve` one for the responder.
 */
#pragma once

#include "loop/worker.h"
#include "measure/loop_sampling.h"
#include "measure/placement.h"
#include "sources/spans/tracer.h"

struct collector_options {
    const struct feed *feed;
    struct worker *workers[ROLE_COUNT]; /* connected; NULL for an end on another host */
    struct placement *placement;        /* the calling thread moves */
    uint64_t rare_period_ns;            /* between drains, untraced or with no CPU to spare */
    uint64_t interval_ns;               /* of a paced loop, which needs no more drains than posts */
    bool trace;
    struct tracer_options tracer; /* its sources, ring size and stacks */
    struct loop_sampling_options sampling;
};

struct collector;

/* A tracer that cannot open is no failure: the ends get FACT_UNTRACED. */
int collector_open(const struct collector_options *options, struct collector **opened,
                   struct run_failure *failure);
void collector_close(struct collector *collector);

/* Whether the end's thread polls, and sends records. A one-sided peer on a real NIC sleeps. */
bool collector_watches(const struct collector *collector, enum role role);
/* When the tracer attached; 0 without one. */
uint64_t collector_attached_ns(const struct collector *collector);
struct loop_sampling *collector_sampling(const struct collector *collector);

/* Call these while the loops stand still. Outside a series only losses and counters get through. */
int collector_begin_series(struct collector *collector, uint32_t series);
int collector_end_series(struct collector *collector);
/* For a local loop that began without limits, and so recorded all of its first iterations. */
void collector_judge_late(struct collector *collector, const struct series *series);

/* When the next drain is due: as late as the rings allow. */
uint64_t collector_due_ns(const struct collector *collector);
int collector_drain(struct collector *collector);
int collector_finish(struct collector *collector);
