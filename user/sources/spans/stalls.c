#include "sources/spans/stalls.h"

#include "base/clock.h"
#include "base/macros.h"

#define ENOUGH_HANDLERS 8
#define UNUSUAL_FACTOR 20
#define LEAST_UNUSUAL_NS NS_PER_MS
#define LEAST_STOLEN_NS (100 * NS_PER_US)

/* How much of a bounded handler cannot have been its own work. */
static uint64_t unusual_part(struct stall_finder *finder, enum bounded_handler handler, uint64_t ns)
{
    uint64_t *usual_ns = &finder->usual_ns[handler];

    if (handler == BOUNDED_NOT)
        return 0;
    if (finder->seen[handler] >= ENOUGH_HANDLERS &&
        ns >= MAX(LEAST_UNUSUAL_NS, UNUSUAL_FACTOR * *usual_ns))
        return ns - *usual_ns;
    /* A stall among the first few must not become the usual. */
    if (finder->seen[handler] < ENOUGH_HANDLERS)
        *usual_ns = finder->seen[handler]++ ? MIN(*usual_ns, ns) : ns;
    else
        *usual_ns = (15 * *usual_ns + MIN(ns, 4 * *usual_ns + NS_PER_US)) / 16;
    return 0;
}

size_t stalls_find(struct stall_finder *finder, const struct handler_evidence *evidence,
                   struct span *handler, struct span stalls[2])
{
    uint64_t ns = handler->end_ns - handler->start_ns;
    uint64_t late_ns = evidence->due_ns ? SATURATING_SUB(handler->start_ns, evidence->due_ns) : 0;
    uint64_t stolen_ns = evidence->stolen_ns >= LEAST_STOLEN_NS ? evidence->stolen_ns : 0;
    uint64_t unusual_ns = unusual_part(finder, evidence->bounded, ns);
    uint64_t inside_ns = MIN(MAX(unusual_ns, stolen_ns), ns);
    size_t count = 0;

    /* User code cannot hold off an interrupt. The kernel can, so there it takes steal time too. */
    if (late_ns && (evidence->in_user_mode || evidence->stolen_before_ns >= late_ns / 4 * 3))
        stalls[count++] = (struct span){evidence->due_ns, handler->start_ns, .cpu = handler->cpu};
    if (inside_ns) {
        stalls[count++] =
            (struct span){handler->end_ns - inside_ns, handler->end_ns, .cpu = handler->cpu};
        handler->end_ns -= inside_ns;
    }
    return count;
}
