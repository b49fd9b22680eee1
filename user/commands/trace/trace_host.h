/*
 * Where a traced program runs, which only shows as it does: keeps the collector off the CPUs that
 * it pins itself to, and describes the host as its threads find it.
 */
#pragma once

#include "host/topology.h"
#include "model/facts.h"

struct trace_host {
    struct feed feed; /* passes events on, and notes each iteration's thread and CPU */
    const struct feed *onward;
    struct topology topology;
    struct cpu_mask stated;  /* by --cpu; may be empty */
    struct cpu_mask avoided; /* those, and the CPUs of pinned threads */
    struct cpu_mask seen;    /* where outliers ended */
    struct host_counters *counters;
    uint64_t next_look_ns;
    pid_t tid; /* of the latest iteration */
    bool described_thread;
    bool has_spare_cpu;
};

/* Logs its failures. */
int trace_host_open(struct trace_host *host, const struct cpu_mask *stated,
                    const struct feed *onward);
void trace_host_close(struct trace_host *host);

/* The CPUs that the program can reach. */
const struct cpu_mask *trace_host_cpus(const struct trace_host *host);
/* Call it in every round; it limits its own rate. */
int trace_host_poll(struct trace_host *host);
int trace_host_finish(struct trace_host *host);
