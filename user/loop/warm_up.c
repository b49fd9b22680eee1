#include "loop/warm_up.h"

#include <stdlib.h>

#include "base/order.h"

#define MIN_GAP_FLOOR_NS 500
#define POLLS_PER_GAP 4
#define LEAD_IN 64
#define MIN_EXCESS_NS NS_PER_US
#define SPREADS_TO_THRESHOLD 4
#define REFERENCE_PERIOD_NS (2 * NS_PER_MS)
#define LONGEST_LEAD_IN_NS (100 * NS_PER_MS)

uint64_t calibration_poll_ns(const struct loop_memory *memory)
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

uint64_t calibration_gap_floor_ns(uint64_t poll_ns)
{
    return MAX(MIN_GAP_FLOOR_NS, POLLS_PER_GAP * poll_ns);
}

static uint64_t threshold_of(const struct histogram *durations, uint64_t median_ns)
{
    uint64_t spread_ns = histogram_percentile(durations, 90) - median_ns;

    return median_ns + MAX(MAX(median_ns, MIN_EXCESS_NS), SPREADS_TO_THRESHOLD * spread_ns);
}

struct calibration calibration_of(const struct histogram *durations, uint64_t poll_ns,
                                  const struct run_settings *settings)
{
    uint64_t median_ns = MAX(histogram_percentile(durations, 50), 1);
    struct calibration calibration = {
        .median_ns = median_ns,
        .threshold_ns = settings->threshold_ns,
        .cycle_ns = MAX(median_ns, settings->interval_ns),
        .lead_in = CLAMP(LONGEST_LEAD_IN_NS / median_ns, 2, LEAD_IN),
        .stride = 1,
    };

    if (!calibration.threshold_ns)
        calibration.threshold_ns = threshold_of(durations, median_ns);
    if (settings->transport == TRANSPORT_SPIN)
        poll_ns = median_ns;
    calibration.gap_floor_ns = calibration_gap_floor_ns(poll_ns);
    /* Ends within a factor of 1.5 of the period. */
    while (calibration.stride * calibration.cycle_ns * 3 / 2 < REFERENCE_PERIOD_NS)
        calibration.stride *= 2;
    return calibration;
}

struct loop_limits calibration_limits(const struct calibration *calibration, enum role role)
{
    uint64_t margin_ns = SATURATING_SUB(calibration->threshold_ns, calibration->median_ns);

    return (struct loop_limits){
        .slow_ns = role == ROLE_INITIATOR ? calibration->threshold_ns
                                          : MIN(calibration->cycle_ns + margin_ns / 2,
                                                calibration->cycle_ns - calibration->median_ns +
                                                    calibration->threshold_ns),
        .gap_floor_ns = calibration->gap_floor_ns,
        .reference_mask = calibration->stride - 1,
    };
}
