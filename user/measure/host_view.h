/*
 * Describes the host as one participant's threads find it. Where a program's threads run shows
 * only as they do, so this also keeps the collector off the CPUs that they pin themselves to.
 */
#pragma once

#include "measure/placement.h"
#include "model/facts.h"

#define HOST_VIEW_NEW_THREADS 64

struct host_view_options {
    unsigned participant;
    struct cpu_mask cpus;        /* empty if not known */
    pid_t pid;                   /* -1 if not known */
    bool counts_stalls;          /* polls the steal time and SMI count */
    struct placement *placement; /* NULL unless it is to follow the threads */
};

/* Zeroed means closed. */
struct host_view {
    struct host_view_options options;
    const struct feed *feed;
    struct host_counters *counters;
    struct cpu_mask seen; /* where outliers ended, and where threads are pinned */
    pid_t recent_tids[HOST_VIEW_NEW_THREADS]; /* by hash; those heard from since the last look */
    uint64_t next_look_ns;
    bool has_described_thread;
    bool has_described_pinned;
};

int host_view_open(struct host_view *view, const struct host_view_options *options,
                   const struct feed *feed);
void host_view_close(struct host_view *view);

void host_view_note(struct host_view *view, const struct iteration *iteration);
/* Call it in every round; it limits its own rate. */
int host_view_poll(struct host_view *view);
int host_view_finish(struct host_view *view);
