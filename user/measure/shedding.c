#include "measure/shedding.h"

#include "base/clock.h"

#define SPANS_PER_SECOND 10000
#define BURST_SPANS 500
#define CROWDED_PERCENT 75
#define HIGHEST_FLOOR_NS NS_PER_SECOND
#define CALM_NS NS_PER_SECOND

static uint64_t next_floor(const struct shedding *shedding, uint64_t spans, uint64_t now_ns)
{
    uint64_t elapsed_ms = shedding->round_ns ? (now_ns - shedding->round_ns) / NS_PER_MS : 0;
    uint64_t budget = BURST_SPANS + elapsed_ms * SPANS_PER_SECOND / 1000;
    uint64_t floor_ns = shedding->floor_ns;

    if (spans > budget || tracer_fill_percent(shedding->tracer) >= CROWDED_PERCENT)
        return MIN(4 * MAX(floor_ns, MAX(shedding->usual_floor_ns, NS_PER_US)), HIGHEST_FLOOR_NS);
    if (spans > budget / 4 || now_ns - shedding->changed_ns < CALM_NS)
        return floor_ns;
    return floor_ns / 2 > shedding->usual_floor_ns ? floor_ns / 2 : 0;
}

int shedding_adjust(struct shedding *shedding, uint64_t spans, const struct feed *feed)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t floor_ns = next_floor(shedding, spans, now_ns);
    uint64_t shed = tracer_shed_below(shedding->tracer, floor_ns);
    struct loss loss = {shedding->round_ns, now_ns, shed - shedding->shed, LOSS_SHED};

    if (floor_ns != shedding->floor_ns)
        shedding->changed_ns = now_ns;
    shedding->floor_ns = floor_ns;
    shedding->shed = shed;
    shedding->round_ns = now_ns;
    return loss.count ? feed_loss(feed, PARTICIPANT_LOCAL, loss) : 0;
}
