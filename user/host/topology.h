/* This host's CPUs, and the choice of those to measure on and to collect on. */
#pragma once

#include "base/cpu_mask.h"

#define TOPOLOGY_ANY (-1)

struct topology {
    const char *root;
    struct cpu_mask online;
    struct cpu_mask allowed;   /* the online CPUs of the caller's affinity */
    struct cpu_mask reachable; /* those that it can move to: its cpuset, isolated CPUs included */
    struct cpu_mask isolated;  /* by isolcpus= or by a cpuset partition */
    struct cpu_mask nohz_full;
};

/*
 * `root` is NULL for this host, or a directory that holds the sys/ and proc/ of a simulated one,
 * where every online CPU is allowed. Without sysfs the caller's affinity stands in. Call it before
 * pinning the thread. Logs a failure.
 */
int topology_read(const char *root, struct topology *topology);
/* The same from sysfs alone, as if every online CPU were allowed. Logs nothing. */
int topology_read_lists(const char *root, struct topology *topology);

/* The hardware threads of the core of `cpu`, itself included. */
void topology_siblings(const struct topology *topology, int cpu, struct cpu_mask *siblings);
/* The NUMA node, or TOPOLOGY_ANY where there is none. */
int topology_node_of(const struct topology *topology, int cpu);

/* Logs, naming `flag` and the CPUs that would do, unless all of `cpus` are reachable. */
int topology_check(const struct topology *topology, const struct cpu_mask *cpus, const char *flag);

/*
 * The quietest CPU for a polling loop. In order: one outside `taken` (may be NULL), on another core
 * than those, isolated or nohz_full, on `node` (or TOPOLOGY_ANY), not CPU 0. A caller whose
 * affinity was narrowed, as by taskset or a batch system, stays inside it. Gives a member of
 * `taken` only if nothing else is left.
 */
int topology_choose_measured(const struct topology *topology, const struct cpu_mask *taken,
                             int node);

/*
 * A CPU for the collector: outside `measured`; if possible neither isolated nor nohz_full, on
 * another core, and on the same node. -1 if there is none to spare.
 */
int topology_choose_collector(const struct topology *topology, const struct cpu_mask *measured);
