#include "explain/job/lateness.h"

#include <errno.h>

#include "base/clock.h"

#define MOST_PARTS 6
#define MOST_DEPTH 256
/* How far back a rank's delays are sought. Older ones have been waited for. */
#define MOST_LOSSES_BACK 16
#define MOST_STEPS_BACK 256
#define LEAST_TIME_BACK_NS (10 * NS_PER_MS)
#define USUAL_TIMES_BACK 64
/* Messages between two ranks may be waited for in another order than they were posted. */
#define SEQUENCES_BACK 3
/* A rank tells of no delay that passes for normal. A wait this much longer is not its doing. */
#define BEYOND_NORMAL 4

enum progress {
    NOT_BEGUN,
    BEGUN,
    DONE,
};

struct parts {
    struct part items[MOST_PARTS + 4];
    size_t count;
    uint64_t ns;
};

static void split_call(struct lateness *lateness, struct step_ref call);

/* Adds as much of it as `limit_ns` has room for. */
static void add_part(struct parts *parts, struct part part, uint64_t limit_ns)
{
    part.ns = MIN(part.ns, SATURATING_SUB(limit_ns, parts->ns));
    if (!part.ns)
        return;
    parts->ns += part.ns;
    for (size_t i = 0; i < parts->count; i++) {
        if (parts_share_root(&parts->items[i], &part)) {
            parts->items[i].ns += part.ns;
            return;
        }
    }
    parts->items[parts->count++] = part;
}

/* What a step set its rank back by. A stretch that polled may have been a wait. */
static struct parts loss_of(struct lateness *lateness, struct step_ref ref)
{
    const struct job_step *step = job_log_step(lateness->log, ref);
    struct parts parts = {0};

    if (step->type == MPI_STEP_STRETCH) {
        uint64_t ns =
            step->flags & MPI_STEP_POLLED ? step_caused_ns(lateness->log, step) : UINT64_MAX;

        add_part(&parts, (struct part){ref, ns, .type = PART_LOST}, job_step_excess_ns(step));
    } else if (step->type == MPI_STEP_CALL && step->progress == BEGUN) {
        /* Two ranks that send to each other wait for each other. Only a hold can be the root. */
        add_part(&parts, (struct part){ref, step_caused_ns(lateness->log, step), .type = PART_LOST},
                 job_step_excess_ns(step));
    } else if (step->type == MPI_STEP_CALL) {
        split_call(lateness, ref);
        for (; parts.count < step->part_count; parts.count++)
            parts.items[parts.count] = lateness->parts.items[step->first_part + parts.count];
    }
    return parts;
}

/* How much of a delay the caller had been set back by before this call. */
static uint64_t already_borne_ns(struct lateness *lateness, struct step_ref call,
                                 const struct part *delay)
{
    unsigned losses = 0;
    uint64_t ns = 0;

    if (delay->type == PART_LOST && delay->root.rank == call.rank)
        return UINT64_MAX;
    for (uint32_t back = 1; back <= MIN(call.index, MOST_STEPS_BACK) && losses < MOST_LOSSES_BACK;
         back++) {
        const struct step_ref ref = {call.rank, call.index - back};

        if (job_log_step(lateness->log, ref)->type != MPI_STEP_CALL)
            continue;
        const struct parts borne = loss_of(lateness, ref);

        for (size_t i = 0; i < borne.count; i++)
            ns += parts_share_root(&borne.items[i], delay) ? borne.items[i].ns : 0;
        losses++;
    }
    return ns;
}

/* After such a step the two ranks were level, but for what held one up at its very end. */
static bool levels(const struct job_step *step, const struct job_step *arrival)
{
    if (step->type == MPI_STEP_STRETCH)
        return false;
    if (step->flags & MPI_STEP_SYNC)
        return step->flags & MPI_STEP_WORLD || step->channel == arrival->channel;
    return step->type == MPI_STEP_ARRIVAL && step->channel == arrival->channel &&
           step->sequence != arrival->sequence;
}

/* The delays that a rank arrived with and the caller had not, the latest first. */
static struct parts delays_brought(struct lateness *lateness, struct step_ref arrival,
                                   struct step_ref call, uint64_t limit_ns)
{
    const struct job_log *log = lateness->log;
    const struct job_step *arrived = job_log_step(log, arrival);
    uint64_t reach_ns = LEAST_TIME_BACK_NS + job_log_step(log, call)->ns +
                        USUAL_TIMES_BACK * log->ranks.items[arrival.rank].longest_usual_ns;
    struct parts brought = {0};
    unsigned losses = 0;

    for (uint32_t back = 1; back <= MIN(arrival.index, MOST_STEPS_BACK) &&
                            losses < MOST_LOSSES_BACK && brought.ns < limit_ns;
         back++) {
        const struct step_ref ref = {arrival.rank, arrival.index - back};
        const struct job_step *step = job_log_step(log, ref);
        bool is_level = levels(step, arrived);

        if (step->start_ns + step->ns + reach_ns < arrived->start_ns)
            break;
        const struct parts loss = loss_of(lateness, ref);

        for (size_t i = 0; i < loss.count && brought.count < MOST_PARTS; i++) {
            struct part delay = loss.items[i];

            if (is_level && !parts_share_root(&delay, &(struct part){ref, .type = PART_LOST}))
                continue;
            uint64_t borne_ns = already_borne_ns(lateness, call, &delay);

            delay.ns = SATURATING_SUB(delay.ns, borne_ns);
            add_part(&brought, delay, limit_ns);
        }
        losses += loss.count > 0;
        if (is_level)
            break;
    }
    return brought;
}

/* How long the rank of an arrival was in that meeting's call. Its steps lie side by side. */
static uint64_t stay_ns(const struct lateness *lateness, const struct meeting *meeting,
                        uint32_t place)
{
    const struct attendance *all = lateness->meetings.attendances.items + meeting->first;
    uint64_t ns = 0;

    for (uint32_t i = place;
         i < MIN(meeting->count, place + 4) && all[i].step.rank == all[place].step.rank; i++)
        ns = MAX(ns, job_log_step(lateness->log, all[i].step)->ns);
    return ns;
}

/* Where all must meet, the last to come stays the shortest. Elsewhere its delay has to tell. */
static void seek_last(struct lateness *lateness, struct meeting *meeting)
{
    const struct job_step *longest = job_log_step(lateness->log, meeting->longest);
    uint64_t best = 0;

    meeting->has_sought_last = true;
    for (uint32_t i = 0; i < meeting->count; i++) {
        const struct step_ref ref = lateness->meetings.attendances.items[meeting->first + i].step;
        const struct job_step *step = job_log_step(lateness->log, ref);
        uint64_t stayed_ns = stay_ns(lateness, meeting, i);
        uint64_t merit = SATURATING_SUB(longest->ns, stayed_ns);

        if (step->type != MPI_STEP_ARRIVAL || !merit)
            continue;
        if (!(step->flags & MPI_STEP_SYNC))
            merit = delays_brought(lateness, ref, meeting->longest, merit).ns;
        /* The root of a broadcast comes before all others. */
        if (ref.rank == step->peer && merit > job_step_excess_ns(longest) / 2)
            merit = UINT64_MAX;
        if (merit > best) {
            best = merit;
            meeting->last = ref;
            meeting->last_stay_ns = stayed_ns;
        }
    }
}

static struct step_ref arrival_of_peer(const struct lateness *lateness, const struct job_step *wait)
{
    const struct meetings *meetings = &lateness->meetings;
    const struct meeting *meeting = &meetings->list.items[wait->meeting];
    uint32_t end = meeting->first + meeting->count;

    for (uint32_t i = end; i-- > SATURATING_SUB(end, MOST_STEPS_BACK);) {
        const struct attendance *one = &meetings->attendances.items[i];

        if (one->channel != wait->channel || wait->sequence - one->sequence > SEQUENCES_BACK)
            break;
        if (one->step.rank == wait->peer &&
            job_log_step(lateness->log, one->step)->type == MPI_STEP_ARRIVAL)
            return one->step;
    }
    return NO_STEP;
}

/* What the other side of one of a call's meetings explains of it. */
static struct parts explain_by(struct lateness *lateness, struct step_ref call,
                               const struct job_step *wait)
{
    struct meeting *meeting = &lateness->meetings.list.items[wait->meeting];
    uint64_t excess_ns = job_step_excess_ns(wait);
    uint64_t limit_ns = excess_ns;
    struct step_ref arrival;
    struct parts parts = {0};

    if (wait->flags & MPI_STEP_COLLECTIVE) {
        if (!meeting->has_sought_last)
            seek_last(lateness, meeting);
        arrival = meeting->last;
        limit_ns = MIN(excess_ns, SATURATING_SUB(wait->ns, meeting->last_stay_ns));
    } else {
        arrival = arrival_of_peer(lateness, wait);
    }
    if (is_step(arrival) && arrival.rank != call.rank)
        parts = delays_brought(lateness, arrival, call, limit_ns);
    if (is_step(meeting->most_held)) {
        struct part held = {
            meeting->most_held,
            step_caused_ns(lateness->log, job_log_step(lateness->log, meeting->most_held)),
            .type = PART_LOST};
        uint64_t borne_ns =
            meeting->most_held.rank == call.rank ? 0 : already_borne_ns(lateness, call, &held);

        held.ns = SATURATING_SUB(held.ns, borne_ns);
        add_part(&parts, held, excess_ns);
    }
    return parts;
}

static struct part rest_of_collective(const struct lateness *lateness, const struct job_step *wait,
                                      struct parts *parts)
{
    const struct meeting *meeting = &lateness->meetings.list.items[wait->meeting];
    uint64_t shared_ns = job_step_excess_ns(job_log_step(lateness->log, meeting->shortest));
    uint64_t absent = wait->member_sum - meeting->waiter_sum;

    if (meeting->waiter_count == wait->member_count) {
        /* Even the last to come had to wait. */
        if (is_step(meeting->most_held)) {
            uint64_t held_ns =
                step_caused_ns(lateness->log, job_log_step(lateness->log, meeting->most_held));

            shared_ns = SATURATING_SUB(shared_ns, held_ns);
        }
        add_part(parts, (struct part){meeting->shortest, shared_ns, .type = PART_FABRIC},
                 job_step_excess_ns(wait));
    } else if (meeting->waiter_count + 1 == wait->member_count && wait->member_sum &&
               absent < lateness->log->ranks.count && lateness->log->ranks.items[absent].is_known &&
               !lateness->log->ranks.items[absent].is_unsure) {
        return (struct part){meeting->longest, .late_rank = (uint32_t)absent, .type = PART_LATE};
    }
    return (struct part){meeting->longest, .type = PART_UNKNOWN};
}

/* The clocks agree only roughly. That is enough to withhold a verdict. */
static bool lost_time_near(const struct job_log *log, uint32_t rank, struct step_ref call)
{
    const struct job_step *wait = job_log_step(log, call);
    const struct job_step *steps = log->ranks.items[rank].steps.items;
    uint64_t start_ns = job_log_instant(log, call.rank, wait->start_ns);
    size_t count = log->ranks.items[rank].steps.count;
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (job_log_instant(log, rank, steps[middle].start_ns + steps[middle].ns) + wait->ns <
            start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < MIN(count, low + MOST_STEPS_BACK) &&
                         job_log_instant(log, rank, steps[i].start_ns) < start_ns + 2 * wait->ns;
         i++)
        if (steps[i].type == MPI_STEP_STRETCH &&
            job_step_excess_ns(&steps[i]) > job_step_excess_ns(wait) / 4)
            return true;
    return false;
}

static struct part rest_of_messages(const struct lateness *lateness, struct step_ref call,
                                    uint32_t meeting_count, uint64_t rest_ns)
{
    const struct job_log *log = lateness->log;
    bool is_fabric = true;

    for (uint32_t i = 0; i < meeting_count; i++) {
        const struct job_step *wait = job_log_step(log, call) + i;
        const struct job_rank *peer = wait->peer == JOB_NONE ? NULL : &log->ranks.items[wait->peer];

        is_fabric &= peer && !lost_time_near(log, wait->peer, call) && wait->meeting != JOB_NONE &&
                     peer->is_known && !peer->is_unsure &&
                     !is_step(arrival_of_peer(lateness, wait)) &&
                     rest_ns > BEYOND_NORMAL * peer->longest_usual_ns;
    }
    return (struct part){call, .type = is_fabric ? PART_FABRIC : PART_UNKNOWN};
}

static struct parts parts_of(struct lateness *lateness, struct step_ref call)
{
    const struct job_step *step = job_log_step(lateness->log, call);
    const size_t steps_left = lateness->log->ranks.items[call.rank].steps.count - call.index;
    uint64_t excess_ns = job_step_excess_ns(step);
    struct parts best = {0};
    uint32_t count = 0;
    bool is_own_counted = false;

    for (;
         count < MIN(steps_left, MOST_STEPS_BACK) && (!count || step[count].type == MPI_STEP_ALSO);
         count++) {
        struct job_step wait = step[count];

        wait.ns = step->ns;
        wait.usual_ns = step->usual_ns;
        if (wait.meeting == JOB_NONE ||
            !is_step(lateness->meetings.list.items[wait.meeting].longest))
            continue;
        const struct parts parts = explain_by(lateness, call, &wait);

        best = parts.ns > best.ns ? parts : best;
    }
    const struct part own = {call, step_caused_ns(lateness->log, step), .type = PART_LOST};

    for (size_t i = 0; i < best.count; i++)
        is_own_counted |= parts_share_root(&best.items[i], &own);
    if (!is_own_counted)
        add_part(&best, own, excess_ns);
    struct part rest = step->flags & MPI_STEP_COLLECTIVE && step->meeting != JOB_NONE
                           ? rest_of_collective(lateness, step, &best)
                           : rest_of_messages(lateness, call, count, excess_ns - best.ns);

    rest.ns = excess_ns;
    add_part(&best, rest, excess_ns);
    return best;
}

static void split_call(struct lateness *lateness, struct step_ref call)
{
    struct job_step *step = job_log_step(lateness->log, call);

    if (step->progress != NOT_BEGUN || lateness->depth == MOST_DEPTH)
        return;
    step->progress = BEGUN;
    lateness->depth++;
    const struct parts parts = parts_of(lateness, call);

    lateness->depth--;
    step->progress = DONE;
    step->first_part = (uint32_t)lateness->parts.count;
    if (vector_reserve(&lateness->parts, lateness->parts.count + parts.count))
        lateness->error = -ENOMEM;
    for (const struct part *part = parts.items;
         part < parts.items + parts.count && !lateness->error; part++) {
        /* What a first call takes with nobody late is, for all that is known, what it needs. */
        if (step->flags & MPI_STEP_FIRST &&
            (part->type == PART_FABRIC || part->type == PART_UNKNOWN)) {
            step->usual_ns += part->ns;
            continue;
        }
        lateness->parts.items[lateness->parts.count++] = *part;
        step->part_count++;
    }
}

static int by_time(const void *left, const void *right)
{
    const struct timed_call *a = left;
    const struct timed_call *b = right;

    return COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->step.rank, b->step.rank) ?: COMPARE(a->step.index, b->step.index);
}

int lateness_follow(struct lateness *lateness, struct job_log *log)
{
    *lateness = (struct lateness){.log = log};
    int error = meetings_join(&lateness->meetings, log);

    for (uint32_t rank = 0; rank < log->ranks.count; rank++) {
        for (uint32_t index = 0; index < log->ranks.items[rank].steps.count && !error; index++) {
            const struct job_step *step = &log->ranks.items[rank].steps.items[index];

            if (step->type == MPI_STEP_CALL)
                error = vector_push(
                    &lateness->calls,
                    (struct timed_call){job_log_instant(log, rank, step->start_ns + step->ns),
                                        {rank, index}});
        }
    }
    /* In about the order of time, what a call depends on is mostly split before it. */
    vector_sort(&lateness->calls, by_time);
    vector_for_each (call, &lateness->calls)
        if (!error)
            split_call(lateness, call->step);
    return error ?: lateness->error;
}

void lateness_free(struct lateness *lateness)
{
    meetings_free(&lateness->meetings);
    vector_free(&lateness->parts);
    vector_free(&lateness->calls);
}
