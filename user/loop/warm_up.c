#include "loop/warm_up.h"

#include <stdlib.h>

#include "base/order.h"
#include "loop/engine_table.h"

#define MIN_GAP_FLOOR_NS 500
#define POLLS_PER_GAP 4
#define LEAD_IN 64
#define MIN_EXCESS_NS NS_PER_US
#define SPREADS_TO_THRESHOLD 4
#define MOST_MEDIANS 10
#define REFERENCE_PERIOD_NS (2 * NS_PER_MS)
#define LONGEST_LEAD_IN_NS (100 * NS_PER_MS)

uint64_t warm_up_poll_ns(const struct loop_memory *memory)
{
    uint32_t periods[LOOP_POLL_SAMPLES];
    size_t count = 0;

    for (size_t i = 0; i < LOOP_POLL_SAMPLES; i++) {
        periods[count] = memory->poll_ns[i];
        count += periods[count] != 0;
    }
    qsort(periods, count, sizeof(periods[0]), order_u32);
    return count ? periods[count / 2] : 0;
}

uint64_t warm_up_gap_floor_ns(uint64_t poll_ns)
{
    return MAX(MIN_GAP_FLOOR_NS, POLLS_PER_GAP * poll_ns);
}

static uint64_t threshold_of(const struct histogram *durations, uint64_t median_ns)
{
    uint64_t spread_ns = histogram_percentile(durations, 90) - median_ns;

    /* A link that loses a tenth of its packets must not pass for one that merely varies. */
    return median_ns +
           MAX(CLAMP(SPREADS_TO_THRESHOLD * spread_ns, median_ns, MOST_MEDIANS * median_ns),
               MIN_EXCESS_NS);
}

struct warm_up warm_up_of(const struct histogram *durations, uint64_t poll_ns,
                          const struct run_settings *settings)
{
    uint64_t median_ns = MAX(histogram_percentile(durations, 50), 1);
    struct warm_up warm_up = {
        .median_ns = median_ns,
        .threshold_ns = settings->threshold_ns,
        .cycle_ns = MAX(median_ns, settings->interval_ns),
        .lead_in = CLAMP(LONGEST_LEAD_IN_NS / median_ns, 2, LEAD_IN),
        .stride = 1,
    };

    if (!warm_up.threshold_ns)
        warm_up.threshold_ns = threshold_of(durations, median_ns);
    if (settings->engine->flags & ENGINE_NEVER_PAUSES)
        poll_ns = median_ns;
    warm_up.gap_floor_ns = warm_up_gap_floor_ns(poll_ns);
    /* Ends within a factor of 1.5 of the period. */
    while (warm_up.stride * warm_up.cycle_ns * 3 / 2 < REFERENCE_PERIOD_NS)
        warm_up.stride *= 2;
    return warm_up;
}

struct loop_limits warm_up_limits(const struct warm_up *warm_up, enum role role)
{
    uint64_t margin_ns = SATURATING_SUB(warm_up->threshold_ns, warm_up->median_ns);

    return (struct loop_limits){
        .slow_ns = role == ROLE_INITIATOR
                       ? warm_up->threshold_ns
                       : MIN(warm_up->cycle_ns + margin_ns / 2,
                             warm_up->cycle_ns - warm_up->median_ns + warm_up->threshold_ns),
        .gap_floor_ns = warm_up->gap_floor_ns,
        .reference_mask = warm_up->stride - 1,
    };
}
