#include "explain/port_troubles.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_RISES 1024
/* Retries wait for a timer, and none that is in use is shorter. */
#define SHORTEST_RETRY_NS (100 * NS_PER_US)
/* How long a counter stays suspect after it has risen without us. */
#define SUSPECT_NS (10 * NS_PER_SECOND)
/* A rise before the series may come from our warm-up. It counts until the counter is read again. */
#define EARLY_SUSPECT_NS (200 * NS_PER_MS)

static struct port_wait wait_of(const struct series *series, const struct evidence *evidence)
{
    const struct iteration *iteration = &evidence->iteration;
    uint64_t gaps_ns[2] = {0}; /* of this end and of the others, which can stall at the same time */

    vector_for_each (entry, &evidence->spans) {
        if (entry->role == TIMELINE_GAP)
            gaps_ns[entry->participant != PARTICIPANT_LOCAL] +=
                SATURATING_SUB(MIN(entry->span.end_ns, iteration->end_ns),
                               MAX(entry->span.start_ns, iteration->start_ns));
    }
    uint64_t ns = SATURATING_SUB(evidence_duration(evidence),
                                 series->median_ns + MAX(gaps_ns[0], gaps_ns[1]));

    return (struct port_wait){iteration->start_ns, iteration->end_ns,
                              ns < SHORTEST_RETRY_NS ? 0 : ns};
}

/* Returns whether the wait lies in the rise's interval. */
static bool offer(struct port_rise *rise, const struct port_wait *wait)
{
    bool overlaps =
        rise->counter.start_ns <= wait->end_ns && rise->counter.end_ns >= wait->start_ns;

    if (overlaps)
        rise->longest_ns = MAX(rise->longest_ns, wait->ns);
    return overlaps;
}

int port_troubles_add(struct port_troubles *troubles, unsigned participant,
                      const struct counter *counter)
{
    struct port_rise rise = {.counter = *counter,
                             .participant = participant,
                             .counted_at = port_counter_place(counter->name)};

    /* Pauses and congestion are routine on a busy port, and leave no mark on one iteration. */
    if (!counter->increase ||
        (counter->role != COUNTER_RETRY && counter->role != COUNTER_RNR &&
         counter->role != COUNTER_SEQUENCE_ERROR && counter->role != COUNTER_LOST_DATAGRAM))
        return 0;
    for (size_t i = 0; i < PORT_RECENT_WAITS; i++)
        offer(&rise, &troubles->recent[i]);
    if (troubles->rises.count == MAX_RISES)
        memmove(troubles->rises.items, troubles->rises.items + 1,
                --troubles->rises.count * sizeof(rise));
    return vector_push(&troubles->rises, rise);
}

static bool shows_another_job(const struct port_troubles *troubles, const struct port_rise *rise,
                              uint64_t now_ns)
{
    const struct counter *counter = &rise->counter;
    bool is_early = counter->start_ns < troubles->series_start_ns;

    return !rise->longest_ns && counter->end_ns < now_ns &&
           now_ns - counter->end_ns < (is_early ? EARLY_SUSPECT_NS : SUSPECT_NS);
}

static bool is_suspect(const struct port_troubles *troubles, const struct port_rise *rise,
                       uint64_t now_ns)
{
    vector_for_each (earlier, &troubles->rises)
        if (shows_another_job(troubles, earlier, now_ns) &&
            earlier->participant == rise->participant &&
            text_equal(earlier->counter.name, rise->counter.name))
            return true;
    return false;
}

/* Whether the other end had each resent message already. */
static bool was_needless(const struct port_troubles *troubles, const struct port_rise *rise)
{
    const struct counter *retries = &rise->counter;
    uint64_t duplicates = 0;

    if (rise->counted_at == COUNTED_AT_SECOND_ARRIVAL)
        return true;
    if (retries->role != COUNTER_RETRY)
        return false;
    vector_for_each (other, &troubles->rises)
        if (other->counted_at == COUNTED_AT_SECOND_ARRIVAL &&
            (other->participant == rise->participant) == troubles->one_host &&
            other->counter.start_ns <= retries->end_ns &&
            other->counter.end_ns >= retries->start_ns)
            duplicates += other->counter.increase;
    return duplicates >= retries->increase;
}

static void name_legs(struct troubles *named, const struct port_rise *rise, bool one_host)
{
    bool is_out =
        (rise->participant == PARTICIPANT_LOCAL) == (rise->counted_at == COUNTED_AT_SENDER);
    bool is_either = one_host || rise->counted_at == COUNTED_AT_EITHER_END;

    named->out |= (is_either || is_out) << rise->counter.role;
    named->back |= (is_either || !is_out) << rise->counter.role;
}

struct troubles port_troubles_of(struct port_troubles *troubles, const struct series *series,
                                 const struct evidence *iterations, size_t count)
{
    const struct port_wait wait = wait_of(series, iterations);
    struct troubles named = {0};

    if (!troubles->series_start_ns || troubles->series != series->id) {
        troubles->series = series->id;
        troubles->series_start_ns = wait.start_ns;
    }
    if (!wait.ns)
        return named;
    troubles->recent[troubles->wait_count++ % PORT_RECENT_WAITS] = wait;
    vector_for_each (rise, &troubles->rises) {
        if (!offer(rise, &wait))
            continue;
        for (size_t i = 1; i < count && !rise->has_looked_ahead &&
                           iterations[i].iteration.start_ns <= rise->counter.end_ns;
             i++) {
            const struct port_wait later = wait_of(series, &iterations[i]);

            offer(rise, &later);
        }
        rise->has_looked_ahead = true;
        /* A counter is read seldom, so only the longest waits of its interval get the name. */
        if (wait.ns < rise->longest_ns / 4)
            continue;
        /* A one-sided request waits for its answer, so there a duplicate shows a lost answer. */
        if (series->shape == SHAPE_PING_PONG && was_needless(troubles, rise))
            continue;
        /* A socket's counters are its own. */
        if (series->flags & SERIES_SOCKETS || !is_suspect(troubles, rise, wait.start_ns))
            name_legs(&named, rise, troubles->one_host);
    }
    return named;
}

void port_troubles_free(struct port_troubles *troubles)
{
    vector_free(&troubles->rises);
}
