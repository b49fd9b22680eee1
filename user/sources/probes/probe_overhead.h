/* Tells the user what the probes cost the program. */
#pragma once

#include "base/map.h"
#include "model/facts.h"
#include "sources/probes/call_cost.h"

#define FACT_PROBE_COST_LOW "probe.cost_low_ns" /* added to a call */
#define FACT_PROBE_COST_HIGH "probe.cost_high_ns"
#define FACT_PROBE_SHARE "probe.share_percent" /* of the busiest thread's CPU time */

struct thread_hits {
    uint64_t first_ns; /* its CPU time at the first hit */
    uint64_t last_ns;
    uint64_t cost_ns;
};

struct probe_overhead {
    struct hit_costs costs;
    struct map threads;
    struct thread_hits busiest; /* of the threads that have exited */
};

void probe_overhead_init(struct probe_overhead *overhead);
void probe_overhead_free(struct probe_overhead *overhead);

/* Returns 0 or -ENOMEM. */
int probe_overhead_hit(struct probe_overhead *overhead, const struct call_record *record,
                       bool is_emulated);
void probe_overhead_exit(struct probe_overhead *overhead, uint32_t tid);

/* Facts and a note: the cost of a call, and at the end the share of the program's time. */
int probe_overhead_send_costs(const struct probe_overhead *overhead, const struct feed *feed);
int probe_overhead_send_share(const struct probe_overhead *overhead, const struct feed *feed);
