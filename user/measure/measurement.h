/*
 * The one life cycle of `run`, `serve`, `trace` and `watch`. It owns the collector's place, the
 * command, the tracer, the names of stacks, the host's facts, the pace of the rounds and the end.
 *
 *     measurement_open(&options, &measurement);     moves this thread; start other threads after it
 *     measurement_begin(measurement);               opens the sources, and starts the command
 *     while (measurement_wait(measurement))
 *         measurement_round(measurement);
 *     measurement_end(measurement, true);
 *     measurement_close(measurement);
 *
 * Failures go to options->failure, or have been logged.
 */
#pragma once

#include "measure/loop_sampling.h"
#include "measure/pacing.h"
#include "measure/placement.h"
#include "measure/targets.h"
#include "sources/source.h"

enum tracing {
    TRACING_REQUIRED,
    TRACING_IF_POSSIBLE, /* otherwise the participants get FACT_UNTRACED */
    TRACING_OFF,
};

struct measurement_options {
    const struct feed *feed; /* valid from each begin to its end */
    struct failure *failure;
    struct source_requests sources;
    const struct source_ops *const *source_table; /* NULL: that of source_table.c */
    struct series_table_options series;           /* without its feed */
    struct target_options targets;
    struct cpu_mask program_cpus; /* where the targets run, if that is known */
    struct placement *placement;  /* of whylat's own loops; else NULL */
    enum tracing tracing;
    struct tracer_options tracer; /* without its CPUs and stack namer */
    struct loop_sampling_options sampling;
    struct pacing_limits pacing;
    uint64_t duration_ns; /* 0: no limit */
    /* It outlives its processes, keeps its cost low in a storm, and follows CPUs and cgroups. */
    bool is_continuous;
};

struct measurement;

/* Call measurement_close even on failure. */
int measurement_open(const struct measurement_options *options, struct measurement **opened);
/* Returns the command's exit status, or 0. Accepts NULL. */
int measurement_close(struct measurement *measurement);

/* It can be called again after an end that was not final, with new names in the feed. */
int measurement_begin(struct measurement *measurement);
/* Sleeps until a round is due. Returns false once the measurement is over. */
bool measurement_wait(struct measurement *measurement);
/* For a caller that has more to wait for than this. */
const struct pacing *measurement_pacing(const struct measurement *measurement);
int measurement_round(struct measurement *measurement);
/* The last round. A final one also stops the tracer and the command. */
int measurement_end(struct measurement *measurement, bool is_final);

/* Moves the collector off the CPUs of a pinned process, if it has others. */
void measurement_keep_off(struct measurement *measurement, pid_t pid);
struct targets *measurement_targets(struct measurement *measurement);
struct loop_sampling *measurement_sampling(const struct measurement *measurement);
/* When the tracer attached; 0 without one. */
uint64_t measurement_attached_ns(const struct measurement *measurement);
/* These are those of measure/source_set.h, between a begin and its end. */
const char *measurement_source_names(const struct measurement *measurement);
const char *measurement_awaited(const struct measurement *measurement);
/* This one also serves after a final end. */
int measurement_check_silence(const struct measurement *measurement, const char *target);
struct placement *measurement_placement(const struct measurement *measurement);
/* What this process causes is then marked as whylat's own. */
int measurement_add_own_process(struct measurement *measurement, pid_t pid);
