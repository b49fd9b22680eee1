#include "measure/pacing.h"

#include "base/clock.h"
#include "base/macros.h"

#define TARGET_FILL_PERCENT 20
#define FIRST_PERIOD_NS (25 * NS_PER_MS)
#define LEAST_SLACK_NS (100 * NS_PER_MS)
/* One calm round says little about the next. */
#define MOST_GROWTH 3

static uint64_t within_limits(const struct pacing_limits *limits, uint64_t ns, bool has_own_cpu)
{
    return CLAMP(ns, limits->shortest_ns,
                 has_own_cpu ? limits->longest_ns : limits->longest_sharing_ns);
}

void pacing_start(struct pacing *pacing, const struct pacing_limits *limits, uint64_t now_ns,
                  bool has_own_cpu)
{
    *pacing = (struct pacing){*limits, now_ns, within_limits(limits, FIRST_PERIOD_NS, has_own_cpu)};
}

void pacing_plan(struct pacing *pacing, uint64_t began_ns, unsigned fill_percent, bool has_own_cpu)
{
    uint64_t period_ns = (began_ns - pacing->began_ns) * TARGET_FILL_PERCENT / MAX(fill_percent, 1);

    /* A round that came early and found nothing is no reason to hurry. */
    if (!fill_percent)
        period_ns = MAX(period_ns, pacing->period_ns);
    pacing->period_ns = within_limits(&pacing->limits,
                                      MIN(period_ns, MOST_GROWTH * pacing->period_ns), has_own_cpu);
    pacing->began_ns = began_ns;
}

uint64_t pacing_latest_ns(const struct pacing *pacing)
{
    return pacing->began_ns +
           MAX(pacing->period_ns * (80 / TARGET_FILL_PERCENT), pacing->period_ns + LEAST_SLACK_NS);
}
