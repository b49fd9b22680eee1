/* Puts the loops and their collector on CPUs. */
#pragma once

#include <sched.h>

#include "host/topology.h"
#include "measure/run_failure.h"

struct placement {
    struct topology topology;
    struct cpu_mask loops; /* the CPUs of this host that run a loop, ours or the peer's */
    int node;              /* of the RDMA device, or TOPOLOGY_ANY */
    /* What placement_restore gives back. */
    bool moved;
    struct cpu_mask affinity;
    struct sched_param priority;
};

/* `numa_node` is where the loops should run; -1 for any. */
int placement_open(struct placement *placement, int numa_node, struct run_failure *failure);
/* Takes the CPU that `flag` asked for, or for RUN_ANY_CPU the quietest. Returns it, or an error. */
int placement_take(struct placement *placement, int wanted, const char *flag,
                   struct run_failure *failure);
/*
 * Moves the calling thread off the loops' CPUs, or with none to spare to `fallback_cpu`. Returns
 * whether it has a CPU of its own.
 */
bool placement_move_collector(struct placement *placement, int fallback_cpu);
void placement_restore(struct placement *placement);
