/*
 * The timed loops. Each iteration starts at the clock read that ended the last, and the books are
 * kept while the next message is in flight, so no stall can fall between two iterations.
 */
#pragma once

#include "base/clock.h"
#include "base/fine_clock.h"
#include "base/histogram.h"
#include "loop/engine.h"
#include "loop/loop_ring.h"

#define LOOP_POLL_SAMPLES 256
/* A paced loop sleeps through pauses of this length, and spins through shorter ones. */
#define LOOP_SLEEPING_INTERVAL_NS NS_PER_MS

/* What is worth a record. */
struct loop_limits {
    uint64_t slow_ns;
    uint64_t gap_floor_ns;
    uint64_t reference_mask; /* an index with none of these bits is a reference */
};

/* Makes a record of the first iteration alone. */
#define LOOP_RECORD_NOTHING ((struct loop_limits){UINT64_MAX, UINT64_MAX, UINT64_MAX})

struct loop_plan {
    struct loop_limits limits;
    uint64_t lead_in;     /* untimed iterations, with negative indices */
    uint64_t first_index; /* after those; above 0 it resumes a series, and keeps its durations */
    /* The initiator stops at the first of these; 0 is no limit. The responder waits for `stop`. */
    uint64_t iterations;
    uint64_t duration_ns;
    uint64_t interval_ns;
    uint64_t timeout_ns;
    bool keeps_schedule; /* with an interval: a late message does not move the later ones */
    bool is_batch;       /* the initiator starts once the collector sleeps */
    bool watches_cpu;    /* a one-sided responder spins, to note gaps, instead of sleeping */
};

/* What a loop and its collector share. */
struct loop_memory {
    /* The collector writes these, and so seldom that they stay in the loop's cache. */
    _Alignas(CACHE_LINE) _Atomic bool stop;
    _Atomic uint64_t slow_ns;
    _Atomic uint64_t gap_floor_ns;
    _Atomic uint64_t reference_mask;

    /* The latest polls' periods, each as if it had read the real clock, as some do. */
    _Alignas(CACHE_LINE) uint32_t poll_ns[LOOP_POLL_SAMPLES];
    /* The initiator's timed stretch of the last plan, and when a paced one is to go on. */
    _Alignas(CACHE_LINE) uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t next_due_ns;
    uint64_t wake_early_ns;
    _Atomic uint64_t load_bytes;                     /* that a flow has delivered */
    _Alignas(CACHE_LINE) struct histogram histogram; /* of indices from 0 up */
    struct loop_ring ring;
};

struct loop_options {
    const struct engine_ops *ops;
    struct engine *engine;
    enum role role;
    struct loop_memory *memory;
    uint64_t *samples; /* gets the first `sample_limit` durations; may be NULL */
    uint64_t sample_limit;
    struct fine_clock clock; /* started on the loop's CPU */
};

/* Takes effect in a running loop too. */
void loop_set_limits(struct loop_memory *memory, const struct loop_limits *limits);
/* Forgets the last run's durations. */
void loop_reset(struct loop_memory *memory);
/*
 * Runs until the plan ends or `stop` is set. Returns 0, the engine's error, -ETIME after a silence
 * of plan->timeout_ns, or -ECANCELED if it was stopped while a reply was overdue.
 */
int loop_run(const struct loop_options *options, const struct loop_plan *plan);
