/*
 * A loop without a peer can run on many CPUs at once. The first is the run's initiator. The others
 * are its siblings: each has a series of its own, and they never pause for the collector.
 */
#pragma once

#include "base/vector.h"
#include "loop/worker.h"
#include "measure/placement.h"
#include "model/facts.h"

/* Zeroed means none. */
struct run_siblings {
    VECTOR(struct worker *) workers;
    size_t ended; /* so many, from the first on, have replied to their run */
    bool are_running;
};

/* Starts and opens one on each of `cpus` but the first. */
int run_siblings_open(struct run_siblings *siblings, const struct cpu_mask *cpus,
                      const struct engine_options *engine, struct placement *placement,
                      struct failure *failure);
void run_siblings_close(struct run_siblings *siblings);

/* The name of a series on this CPU. */
const char *run_siblings_name(struct names *names, int cpu);
/* Their series are like the initiator's, and have the ids after it. */
int run_siblings_announce(const struct run_siblings *siblings, struct series series,
                          const struct feed *feed);
int run_siblings_send_snapshots(const struct run_siblings *siblings, uint32_t series,
                                const struct feed *feed);
void run_siblings_send(struct run_siblings *siblings, const struct message *request);
/* Whether all have ended their run, after a wait of up to `patience_ns` for each. */
bool run_siblings_have_ended(struct run_siblings *siblings, uint64_t patience_ns,
                             struct failure *failure);
