#include "explain/job/late_calls.h"

#include <errno.h>

#include "base/scale.h"
#include "explain/claims.h"

#define MOST_ROOTS 64
/* Less than this part of a delay is what events cost outside their tracepoints. */
#define NOTABLE_PART 4

/* A wait for several requests is a call of its own rank, whatever they are. */
static bool is_shared(const struct lateness *lateness, struct step_ref call)
{
    const struct job_step *step = job_log_step(lateness->log, call);
    bool is_last = call.index + 1 == lateness->log->ranks.items[call.rank].steps.count;

    return step->type == MPI_STEP_CALL && step->flags & MPI_STEP_COLLECTIVE &&
           step->meeting != JOB_NONE && (is_last || step[1].type != MPI_STEP_ALSO);
}

static bool is_leader(const struct lateness *lateness, struct step_ref call)
{
    const struct job_step *step = job_log_step(lateness->log, call);
    const struct meeting *meeting = &lateness->meetings.list.items[step->meeting];

    return meeting->longest.rank == call.rank && meeting->longest.index == call.index;
}

bool late_call_leads(const struct lateness *lateness, struct step_ref call)
{
    const struct job_step *step = job_log_step(lateness->log, call);

    if (job_step_excess_ns(step) < lateness->log->floor_ns)
        return false;
    return !is_shared(lateness, call) || is_leader(lateness, call) ||
           !is_shared(lateness, lateness->meetings.list.items[step->meeting].longest);
}

static const char *site_of(struct blamer *blamer, struct step_ref ref, bool is_before)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_site *site = job_log_site(log, ref.rank, job_log_step(log, ref)->site);
    const char **words = map_insert(&blamer->places, &(uintptr_t){(uintptr_t)site + is_before});

    if (words && !*words)
        *words = names_format(blamer->names, "%s %s", is_before ? "before" : "in",
                              job_site_name(site, blamer->names));
    return words ? *words : NULL;
}

static bool is_traced(const struct blamer *blamer, uint32_t rank)
{
    unsigned node = blamer->lateness->log->ranks.items[rank].node;

    return facts_get(report_facts(blamer->report, node), FACT_TRACED);
}

/* For the time of a part that no cause of its root takes. */
static struct cause without_cause(struct blamer *blamer, const struct part *part)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_step *root = job_log_step(log, part->root);
    uint32_t rank = part->type == PART_LATE ? part->late_rank : part->root.rank;
    struct cause cause = {{.participant = log->ranks.items[rank].node},
                          .start_ns = job_log_instant(log, part->root.rank, root->start_ns)};

    if (part->type == PART_FABRIC) {
        cause.culprit = (struct culprit){
            names_intern(blamer->names,
                         is_traced(blamer, rank)
                             ? "MPI library or fabric"
                             : "MPI library, fabric, or an untraced rank inside the call"),
            .kind = KIND_FABRIC};
        return cause;
    }
    cause.culprit.kind = KIND_LATE;
    cause.culprit.rank = rank + 1;
    cause.culprit.name =
        names_intern(blamer->names, is_traced(blamer, rank) ? "cause unknown" : "cause not traced");
    cause.culprit.call_site = site_of(blamer, part->root, true);
    return cause;
}

static struct cause own_cause(struct blamer *blamer, struct step_ref root, uint32_t number)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_step *step = job_log_step(log, root);
    struct cause cause = log->causes.items[step->first_cause + number];

    cause.start_ns = job_log_instant(log, root.rank, cause.start_ns);
    cause.culprit.call_site = site_of(blamer, root, step->type == MPI_STEP_STRETCH);
    return cause;
}

static bool is_own_work(const struct job_step *step)
{
    return step->type == MPI_STEP_STRETCH && !(step->flags & MPI_STEP_POLLED);
}

/* What the root's causes are parts of. */
static uint64_t lost_ns(const struct job_log *log, const struct job_step *root)
{
    uint64_t caused_ns = step_caused_ns(log, root);

    return is_own_work(root) ? MAX(job_step_excess_ns(root), caused_ns) : caused_ns;
}

struct cause late_call_root(struct blamer *blamer, const struct part *part)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_step *root = job_log_step(log, part->root);
    uint64_t ns = part->type == PART_LOST ? lost_ns(log, root) : job_step_excess_ns(root);
    struct cause cause = without_cause(blamer, part);

    if (part->type == PART_LOST && root->cause_count &&
        log->causes.items[root->first_cause].ns >= ns - step_caused_ns(log, root))
        cause = own_cause(blamer, part->root, 0);
    cause.ns = part->type == PART_UNKNOWN ? 0 : ns;
    return cause;
}

static int add_cause(struct outlier *outlier, struct cause cause)
{
    outlier->unexplained_ns -= cause.ns;
    vector_for_each (known, &outlier->causes) {
        if (culprit_same(&known->culprit, &cause.culprit)) {
            known->ns += cause.ns;
            known->traced_ns += cause.traced_ns;
            return 0;
        }
    }
    return cause.ns ? vector_push(&outlier->causes, cause) : 0;
}

/* Of what held a rank up at the end of a wait, the last part was the one that mattered. */
static uint64_t share_of_held(const struct job_log *log, const struct job_step *root,
                              uint32_t number, uint64_t ns)
{
    const struct cause *causes = log->causes.items + root->first_cause;

    for (uint32_t i = 0; i < root->cause_count; i++)
        if ((COMPARE(causes[i].start_ns, causes[number].start_ns) ?: COMPARE(i, number)) > 0)
            ns = SATURATING_SUB(ns, causes[i].ns);
    return MIN(ns, causes[number].ns);
}

static int blame_part(struct blamer *blamer, const struct part *part, uint64_t longest_ns,
                      struct outlier *outlier)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_step *root = job_log_step(log, part->root);
    uint64_t whole_ns = lost_ns(log, root);
    uint64_t left_ns = part->ns;
    int error = 0;

    if (part->type == PART_UNKNOWN)
        return 0;
    outlier->incomplete |= root->is_incomplete;
    for (uint32_t i = 0; part->type == PART_LOST && i < root->cause_count && !error; i++) {
        struct cause cause = own_cause(blamer, part->root, i);
        uint64_t ns = is_own_work(root)
                          ? scale(part->ns, cause.ns, whole_ns)
                          : scale(part->ns, share_of_held(log, root, i, longest_ns), longest_ns);

        cause.traced_ns = scale(cause.traced_ns, ns, cause.ns);
        cause.ns = ns;
        left_ns -= cause.ns;
        error = add_cause(outlier, cause);
    }
    if (error || left_ns <= part->ns / NOTABLE_PART)
        return error;
    struct cause rest = without_cause(blamer, part);

    rest.ns = left_ns;
    return add_cause(outlier, rest);
}

static int add_parts(struct blamer *blamer, struct step_ref call, struct outlier *outlier)
{
    const struct lateness *lateness = blamer->lateness;
    const struct job_step *step = job_log_step(lateness->log, call);

    outlier->excess_ns += job_step_excess_ns(step);
    for (uint32_t i = 0; i < step->part_count; i++) {
        const struct part *part = &lateness->parts.items[step->first_part + i];
        struct part_sum *same = NULL;

        vector_for_each (known, &blamer->sums)
            same = parts_share_root(&known->part, part) ? known : same;
        if (same) {
            same->part.ns += part->ns;
            same->longest_ns = MAX(same->longest_ns, part->ns);
        } else if (blamer->sums.count < MOST_ROOTS &&
                   vector_push(&blamer->sums, (struct part_sum){*part, part->ns})) {
            return -ENOMEM;
        }
    }
    return 0;
}

static int add_all_parts(struct blamer *blamer, struct step_ref call, struct outlier *outlier)
{
    const struct lateness *lateness = blamer->lateness;
    int error = 0;

    if (!is_shared(lateness, call) || !is_leader(lateness, call))
        return add_parts(blamer, call, outlier);
    const struct meeting *meeting =
        &lateness->meetings.list.items[job_log_step(lateness->log, call)->meeting];

    for (uint32_t i = 0; i < meeting->count && !error; i++) {
        struct step_ref other = lateness->meetings.attendances.items[meeting->first + i].step;

        if (is_shared(lateness, other))
            error = add_parts(blamer, other, outlier);
    }
    return error;
}

int late_call_blame(struct blamer *blamer, struct step_ref call, struct outlier *outlier)
{
    const struct job_log *log = blamer->lateness->log;
    const struct job_step *step = job_log_step(log, call);

    *outlier = (struct outlier){.iteration = (int64_t)(step->sequence % INT64_MAX),
                                .start_ns = job_log_instant(log, call.rank, step->start_ns),
                                .duration_ns = step->ns,
                                .tid = step->tid,
                                .rank = call.rank + 1,
                                .causes = outlier->causes};
    outlier->causes.count = blamer->sums.count = 0;
    int error = add_all_parts(blamer, call, outlier);

    outlier->unexplained_ns = outlier->excess_ns;
    vector_for_each (sum, &blamer->sums)
        error = error ?: blame_part(blamer, &sum->part, sum->longest_ns, outlier);
    vector_sort(&outlier->causes, causes_largest_first);
    return error;
}

void blamer_free(struct blamer *blamer)
{
    vector_free(&blamer->sums);
    map_free(&blamer->places);
}
