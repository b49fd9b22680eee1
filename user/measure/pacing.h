/* When the next round is due: as late as the buffers allow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pacing_limits {
    uint64_t shortest_ns;
    uint64_t longest_ns;
    uint64_t longest_sharing_ns; /* where each round takes a measured CPU */
};

struct pacing {
    struct pacing_limits limits;
    uint64_t began_ns; /* of the last round */
    uint64_t period_ns;
};

void pacing_start(struct pacing *pacing, const struct pacing_limits *limits, uint64_t now_ns,
                  bool has_own_cpu);
/* After a round that began at `began_ns`, and found its fullest buffer so full. */
void pacing_plan(struct pacing *pacing, uint64_t began_ns, unsigned fill_percent, bool has_own_cpu);

/* When a round can wait no longer, even if it disturbs what is measured. */
uint64_t pacing_latest_ns(const struct pacing *pacing);

static inline uint64_t pacing_due_ns(const struct pacing *pacing)
{
    return pacing->began_ns + pacing->period_ns;
}
