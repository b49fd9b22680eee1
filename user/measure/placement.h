/* Puts the loops and their collector on CPUs. */
#pragma once

#include <sched.h>

#include "base/failure.h"
#include "host/topology.h"

struct placement {
    struct topology topology;
    struct cpu_mask loops;  /* the CPUs of this host that run what is measured */
    struct cpu_mask spares; /* that placement_take_spare has given out */
    struct cpu_mask quiet;
    bool has_own_cpu; /* the collector is off them */
    int node;         /* of the RDMA device, or TOPOLOGY_ANY */
    /* What placement_restore gives back. */
    bool moved;
    struct cpu_mask affinity;
    struct sched_param priority;
};

/* `numa_node` is where the loops should run; -1 for any. */
int placement_open(struct placement *placement, int numa_node, struct failure *failure);
/* Takes the CPU that `flag` asked for, or for RUN_ANY_CPU the quietest. Returns it, or an error. */
int placement_take(struct placement *placement, int wanted, const char *flag,
                   struct failure *failure);
/* Moves the calling thread to one CPU off the loops', or with none to spare to `fallback_cpu`. */
void placement_move_collector(struct placement *placement, int fallback_cpu);
/* Takes a CPU without a loop, and if it can without the calling thread. Returns -1 if none is. */
int placement_take_spare(struct placement *placement);
/* Adds to `loops`, and lets the calling thread roam over the other cores, if there are any. */
void placement_keep_off(struct placement *placement, const struct cpu_mask *cpus);
/* Where nobody has said which CPUs the program uses, moves to those that it has used least. */
void placement_avoid_busy(struct placement *placement, const uint32_t *use_by_cpu);
void placement_restore(struct placement *placement);
