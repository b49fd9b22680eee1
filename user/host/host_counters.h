/*
 * The evidence behind a stall: system management interrupts (Intel) and steal time (guests), as
 * EVENT_COUNTER. Reading them never interrupts a measured CPU.
 */
#pragma once

#include "base/cpu_mask.h"
#include "model/facts.h"

struct host_counters_options {
    const char *root;     /* NULL: this host; see topology_read */
    struct cpu_mask cpus; /* the measured ones; empty: all */
    unsigned participant;
};

struct host_counters;

/*
 * Call it before the measurement, from the thread that will poll, once that is on its own CPU.
 * A counter that this host lacks sends nothing. NULL when out of memory; the others accept NULL.
 */
struct host_counters *host_counters_open(const struct host_counters_options *options);
void host_counters_close(struct host_counters *counters);

/* Call it at every drain: it limits its own rate. Sends each counter once, and then its growth. */
int host_counters_poll(struct host_counters *counters, const struct feed *feed);
/* The last reading, after the measurement. */
int host_counters_finish(struct host_counters *counters, const struct feed *feed);
