#include "explain/carrier.h"

static const char *trouble_name(const struct cause_names *names, unsigned troubles)
{
    /* A lost packet raises several counters; an RNR also counts as a retry on some devices. */
    static const enum counter_role telling[] = {COUNTER_RNR, COUNTER_RETRY, COUNTER_SEQUENCE_ERROR,
                                                COUNTER_LOST_DATAGRAM};

    for (size_t i = 0; i < ARRAY_SIZE(telling); i++)
        if (troubles & 1U << telling[i])
            return names->troubles[telling[i]];
    return NULL;
}

static bool responders_reported(const struct circumstances *circumstances,
                                const struct evidence *evidence)
{
    for (size_t place = 1; place < circumstances->party_count; place++)
        if (evidence->turns[place - 1].state == TURN_UNKNOWN)
            return false;
    return circumstances->party_count > 1;
}

/* Whether each end would have seen the message as it came. */
static bool ends_were_waiting(const struct circumstances *circumstances,
                              const struct evidence *evidence)
{
    const struct series *series = circumstances->series;

    if (series->shape != SHAPE_ONE_SIDED)
        return responders_reported(circumstances, evidence);
    /* A software device's far end is the peer's kernel. */
    return !(series->flags & SERIES_SOFT_TRANSPORT) || series->flags & SERIES_PEER_REPORTS;
}

static struct culprit carrier_of(const struct circumstances *circumstances,
                                 const struct evidence *evidence, const char *trouble)
{
    const struct cause_names *names = circumstances->names;
    unsigned flags = circumstances->series->flags;
    struct culprit carrier = {
        .name = trouble ?: names->fabric, .cpu = evidence->iteration.cpu, .kind = KIND_FABRIC};

    if (trouble && trouble != names->troubles[COUNTER_RNR])
        carrier.mechanism = MECHANISM_RESEND;
    if (!trouble && flags & SERIES_SOCKETS)
        carrier.name = names->network;
    else if (!trouble && flags & SERIES_SLEEPS && !(flags & SERIES_TIMESTAMPS))
        carrier.name = names->untimed_fabric;
    if (trouble || !(flags & SERIES_SOFT_TRANSPORT))
        return carrier;
    /* On one host there is no wire: the device's work was waiting for a CPU. */
    carrier.kind = circumstances->one_host ? KIND_TRANSPORT : KIND_FABRIC;
    carrier.name = circumstances->one_host ? names->soft_queue : names->soft_fabric;
    return carrier;
}

/* Without a tracer, a sleeping end that is slow to wake would pass for the network. */
static bool is_carried(const struct circumstances *circumstances)
{
    const struct series *series = circumstances->series;
    size_t waiting = series->shape == SHAPE_ONE_SIDED ? 1 : circumstances->party_count;
    bool is_seen = true;

    for (size_t place = 0; place < waiting; place++)
        is_seen &= circumstances->parties[place].fully_traced;
    return series->flags & (SERIES_SOCKETS | SERIES_VERBS) &&
           (is_seen || !(series->flags & (SERIES_SOCKETS | SERIES_SLEEPS)));
}

/* The clocks are lined up to within half of a normal round trip. */
static const char *direction_of(const struct circumstances *circumstances,
                                const struct evidence *evidence, struct flight flight)
{
    const struct series *series = circumstances->series;
    uint64_t out_ns = flight.ns - flight.back_ns;

    if (series->shape != SHAPE_PING_PONG || !responders_reported(circumstances, evidence) ||
        MIN(out_ns, flight.back_ns) + series->median_ns > MAX(out_ns, flight.back_ns) / 2)
        return NULL;
    return out_ns > flight.back_ns ? circumstances->names->way_out : circumstances->names->way_back;
}

/* Trouble with a message that was on time explains nothing. */
static unsigned troubles_of(const struct circumstances *circumstances,
                            const struct evidence *evidence, const char *direction)
{
    if (!direction || circumstances->party_count > 2)
        return evidence->troubles.out | evidence->troubles.back;
    return direction == circumstances->names->way_out ? evidence->troubles.out
                                                      : evidence->troubles.back;
}

void carrier_claim(const struct circumstances *circumstances, const struct evidence *evidence,
                   struct flight flight, struct claims *claims)
{
    const struct series *series = circumstances->series;
    const char *direction = direction_of(circumstances, evidence, flight);
    const char *trouble =
        trouble_name(circumstances->names, troubles_of(circumstances, evidence, direction));
    bool peer_accounted_for =
        series->shape == SHAPE_ONE_SIDED || responders_reported(circumstances, evidence);

    claims->rest = (struct cause){0};
    if (!is_carried(circumstances) || evidence_is_incomplete(evidence) ||
        !(ends_were_waiting(circumstances, evidence) || (trouble && peer_accounted_for)))
        return;
    claims->least_rest_ns = SATURATING_SUB(series->threshold_ns, series->median_ns) / 2;
    claims->rest = (struct cause){
        .culprit = carrier_of(circumstances, evidence, trouble),
        .start_ns = evidence->iteration.middle_ns,
        .ns = flight.ns,
    };
    if (!trouble && claims->rest.culprit.kind == KIND_FABRIC)
        claims->rest.culprit.detail = direction;
}

struct culprit carrier_usual(const struct circumstances *circumstances,
                             const struct evidence *reference)
{
    const struct series *series = circumstances->series;

    if (!(series->flags & (SERIES_VERBS | SERIES_SOCKETS)))
        return (struct culprit){.name = circumstances->names->shared_memory,
                                .kind = KIND_TRANSPORT};
    if (series->shape == SHAPE_PING_PONG && !responders_reported(circumstances, reference))
        return (struct culprit){.name = circumstances->names->unseen_peer, .kind = KIND_FABRIC};
    return carrier_of(circumstances, reference, NULL);
}
