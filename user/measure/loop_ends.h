/* The ends of whylat's own loop that run on this host: one or both in `run`, one in `serve`. */
#pragma once

#include "loop/worker.h"
#include "measure/loop_reader.h"
#include "measure/measurement.h"
#include "measure/port_counters.h"

struct loop_ends_options {
    const struct feed *feed;
    struct worker *workers[ROLE_COUNT]; /* connected; NULL for an end on another host */
    struct worker *const *siblings;     /* further initiators, each with the next series id */
    size_t sibling_count;
    struct placement *placement;
    uint64_t rare_period_ns; /* between rounds, untraced or with no CPU to spare */
    uint64_t interval_ns;    /* of a paced loop, which needs no more rounds than posts */
    bool trace;
    struct tracer_options tracer; /* its sources, ring size and stacks */
    struct loop_sampling_options sampling;
};

struct loop_end {
    struct worker *worker;
    bool is_watched; /* it polls, and sends records; a one-sided peer on a real NIC sleeps */
    struct loop_reader reader;
};

/* Zeroed means closed. It must stay where it was opened. loop_source.c reads it in each round. */
struct loop_ends {
    struct measurement *measurement;
    struct loop_end *end; /* by role, and then the siblings */
    size_t end_count;
    struct target_thread *threads; /* in the same order */
    struct port_counters port;
    bool in_series; /* outside one, only losses and counters get through */
    bool ends_series;
    bool shares_cpu; /* the collector has no CPU of its own */
    bool in_batch;   /* the loops will stop by themselves for the next round */
};

/* Opens and begins the measurement. A tracer that cannot open is no failure. */
int loop_ends_open(struct loop_ends *ends, const struct loop_ends_options *options,
                   struct failure *failure);
int loop_ends_finish(struct loop_ends *ends);
void loop_ends_close(struct loop_ends *ends);

/* When the next round is due. */
uint64_t loop_ends_due_ns(const struct loop_ends *ends);

/* Call these while the loops stand still. */
int loop_ends_begin_series(struct loop_ends *ends, uint32_t series);
int loop_ends_end_series(struct loop_ends *ends);
/* For a local loop that began without limits, and so recorded all of its first iterations. */
void loop_ends_judge_late(struct loop_ends *ends, const struct series *series);
