#include "explain/job/hang.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* A shorter wait may be the job's normal course. */
#define LEAST_WAIT_NS (200 * NS_PER_MS)
#define MOST_GROUPS 64
#define MOST_ABSENCES 64

NAMED_VECTOR(rank_list, uint32_t);

struct hang {
    const struct job_log *log;
    struct names *names;
    struct job *job;
    uint32_t *groups; /* of each waiting rank, from 1 */
    bool *is_reached;
};

static uint64_t stay_ns(const struct job_rank *rank)
{
    return SATURATING_SUB(rank->seen_ns, rank->since_ns);
}

static bool waits(const struct job_rank *rank)
{
    return rank->is_known && rank->is_in_call && stay_ns(rank) >= LEAST_WAIT_NS;
}

static bool wait_together(const struct job_rank *a, const struct job_rank *b)
{
    return a->is_in_call && b->is_in_call && a->meeting.flags & MPI_STEP_COLLECTIVE &&
           a->meeting.channel == b->meeting.channel && a->meeting.sequence == b->meeting.sequence;
}

/* "0,2-7", of ranks in order. */
static const char *describe_ranks(struct names *names, const struct rank_list *ranks)
{
    char text[256] = "";
    size_t used = 0;

    for (size_t first = 0, last = 0; first < ranks->count; first = ++last) {
        if (used + 32 > sizeof(text)) {
            snprintf(text + used, sizeof(text) - used, ",...");
            break;
        }
        while (last + 1 < ranks->count && ranks->items[last + 1] == ranks->items[last] + 1)
            last++;
        used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%u", used ? "," : "",
                                 ranks->items[first]);
        if (last > first)
            used += (size_t)snprintf(text + used, sizeof(text) - used, "-%u", ranks->items[last]);
    }
    return names_intern(names, text);
}

/* Those that a rank's call still needs, as far as that is known. */
static int list_awaited(const struct hang *hang, const struct job_rank *waiter,
                        struct rank_list *awaited)
{
    const struct mpi_members *members = &waiter->members;
    int32_t step = abs(members->stride);
    int32_t first = members->stride < 0 ? members->first - ((int32_t)members->count - 1) * step
                                        : members->first;
    int error = 0;

    if (waiter->meeting.peer >= 0 &&
        !wait_together(waiter, &hang->log->ranks.items[waiter->meeting.peer]))
        return vector_push(awaited, (uint32_t)waiter->meeting.peer);
    for (uint32_t i = 0; waiter->meeting.flags & MPI_STEP_COLLECTIVE && step && i < members->count;
         i++) {
        uint32_t member = (uint32_t)(first + (int32_t)i * step);

        if (!error && !wait_together(waiter, &hang->log->ranks.items[member]))
            error = vector_push(awaited, member);
    }
    return error;
}

static bool has_aborted(const struct job_log *log, uint32_t number)
{
    const struct job_rank *rank = &log->ranks.items[number];

    return rank->is_known && text_equal(job_log_site(log, number, rank->site)->call, "MPI_Abort");
}

static struct job_absence absence_of(const struct hang *hang, uint32_t number)
{
    const struct job_rank *rank = &hang->log->ranks.items[number];
    struct job_absence absence = {
        .away_ns = stay_ns(rank), .rank = number, .participant = rank->node};

    if (!rank->is_known)
        return absence;
    absence.last_call = job_site_name(job_log_site(hang->log, number, rank->site), hang->names);
    absence.has_ended = has_aborted(hang->log, number) ||
                        (rank->has_ended &&
                         rank->seen_ns + LEAST_WAIT_NS < hang->log->nodes.items[rank->node].now_ns);
    if (rank->doing && rank->doing->start_ns >= rank->since_ns)
        absence.cause = *rank->doing;
    return absence;
}

/* Follows the waits from a rank to those that are outside MPI. Each rank is visited once. */
static int find_absent(const struct hang *hang, uint32_t start, struct rank_list *absent)
{
    struct rank_list reached = {0};
    bool has_followed[MOST_GROUPS + 1] = {false};
    int error = vector_push(&reached, start);

    memset(hang->is_reached, 0, hang->log->ranks.count);
    for (size_t i = 0; i < reached.count && !error; i++) {
        uint32_t number = reached.items[i];
        const struct job_rank *rank = &hang->log->ranks.items[number];
        uint32_t group = hang->groups[number];

        if (hang->is_reached[number] || (group && has_followed[group]))
            continue;
        hang->is_reached[number] = has_followed[group] = true;
        if (!rank->is_known || !rank->is_in_call)
            error = absent->count < MOST_ABSENCES ? vector_push(absent, number) : 0;
        else if (group || !(rank->meeting.flags & MPI_STEP_COLLECTIVE))
            error = list_awaited(hang, rank, &reached);
    }
    vector_free(&reached);
    return error;
}

static int add_absence(const struct hang *hang, const struct job_absence *absence)
{
    vector_for_each (known, &hang->job->absences)
        if (known->rank == absence->rank)
            return 0;
    return hang->job->absences.count < MOST_ABSENCES ? vector_push(&hang->job->absences, *absence)
                                                     : 0;
}

static int blame_absent(const struct hang *hang, const struct rank_list *awaited,
                        struct outlier *outlier)
{
    struct rank_list absent = {0};
    int error = find_absent(hang, outlier->rank - 1, &absent);

    if (!absent.count && awaited->count && !error) {
        uint32_t next = awaited->items[0];

        outlier->unexplained_ns = 0;
        error = vector_push(
            &outlier->causes,
            (struct cause){{names_intern(hang->names, "waits in MPI itself"), .rank = next + 1,
                            .participant = hang->log->ranks.items[next].node, .kind = KIND_LATE},
                           outlier->start_ns,
                           .ns = outlier->excess_ns});
    }
    vector_for_each (number, &absent) {
        const struct job_absence absence = absence_of(hang, *number);
        struct cause cause = absence.cause;

        if (!cause.ns)
            cause.culprit =
                (struct culprit){names_intern(hang->names, "never arrived"), .rank = *number + 1,
                                 .participant = absence.participant, .kind = KIND_LATE};
        cause.culprit.call_site =
            absence.last_call ? names_format(hang->names, "after %s", absence.last_call) : NULL;
        cause.start_ns = outlier->start_ns;
        cause.ns = outlier->excess_ns / absent.count;
        cause.traced_ns = 0;
        outlier->unexplained_ns -= cause.ns;
        error = error ?: add_absence(hang, &absence) ?: vector_push(&outlier->causes, cause);
    }
    vector_free(&absent);
    return error;
}

static int add_group(const struct hang *hang, uint32_t group, struct open_calls *calls)
{
    const struct job_log *log = hang->log;
    struct rank_list ranks = {0};
    struct rank_list awaited = {0};
    struct outlier outlier = {.state = OUTLIER_OPEN};
    int error = 0;

    for (uint32_t number = 0; number < log->ranks.count && !error; number++) {
        const struct job_rank *rank = &log->ranks.items[number];

        if (hang->groups[number] != group)
            continue;
        outlier.excess_ns += stay_ns(rank);
        if (!outlier.rank || stay_ns(rank) > outlier.duration_ns) {
            outlier.duration_ns = stay_ns(rank);
            outlier.start_ns = job_log_instant(log, number, rank->since_ns);
            outlier.iteration = (int64_t)(rank->meeting.sequence % INT64_MAX);
            outlier.rank = number + 1;
        }
        error = vector_push(&ranks, number);
    }
    const struct job_rank *longest = &log->ranks.items[outlier.rank - 1];
    const struct job_site *site = job_log_site(log, outlier.rank - 1, longest->site);

    outlier.unexplained_ns = outlier.excess_ns;
    error = error ?: list_awaited(hang, longest, &awaited) ?: blame_absent(hang, &awaited, &outlier);
    error = error
                ?: vector_push(&hang->job->waits,
                               (struct job_wait){job_site_name(site, hang->names),
                                                 describe_ranks(hang->names, &ranks),
                                                 describe_ranks(hang->names, &awaited),
                                                 outlier.duration_ns, (uint32_t)ranks.count});
    error = error ?: vector_push(calls, (struct open_call){outlier, site});
    if (error)
        outlier_free(&outlier);
    vector_free(&ranks);
    vector_free(&awaited);
    return error;
}

/* Collectives first: they hold the most ranks. Returns the number of groups. */
static uint32_t form_groups(const struct hang *hang)
{
    const struct job_rank *ranks = hang->log->ranks.items;
    size_t count = hang->log->ranks.count;
    uint32_t groups = 0;

    for (size_t i = 0; i < 2 * count && groups < MOST_GROUPS; i++) {
        size_t first = i % count;

        if (hang->groups[first] || !waits(&ranks[first]) ||
            (i < count && !(ranks[first].meeting.flags & MPI_STEP_COLLECTIVE)))
            continue;
        hang->groups[first] = ++groups;
        for (size_t other = 0; other < count; other++)
            if (!hang->groups[other] && wait_together(&ranks[first], &ranks[other]))
                hang->groups[other] = groups;
    }
    return groups;
}

static int largest_first(const void *left, const void *right)
{
    const struct job_wait *a = left;
    const struct job_wait *b = right;

    return COMPARE(b->count, a->count) ?: text_compare(a->ranks, b->ranks);
}

int hang_explain(const struct job_log *log, struct names *names, struct job *job,
                 struct open_calls *calls)
{
    const struct hang hang = {log, names, job, calloc(log->ranks.count, sizeof(uint32_t)),
                              calloc(log->ranks.count, sizeof(bool))};
    int error = hang.groups && hang.is_reached ? 0 : -ENOMEM;
    uint32_t groups = error ? 0 : form_groups(&hang);

    for (uint32_t number = 0; number < log->ranks.count && !error; number++) {
        if (!has_aborted(log, number))
            continue;
        const struct job_absence absence = absence_of(&hang, number);

        error = add_absence(&hang, &absence);
    }
    for (uint32_t group = 1; group <= groups && !error; group++)
        error = add_group(&hang, group, calls);
    vector_sort(&job->waits, largest_first);
    free(hang.groups);
    free(hang.is_reached);
    return error;
}
