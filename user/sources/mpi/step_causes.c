#include "sources/mpi/step_causes.h"

#include "model/job_rows.h"
#include "mpi_region.h"

#define MOST_CAUSES 6
#define SMALL_PART 50
#define LEAST_HELD_NS 20000
#define RANK_BITS 20

_Static_assert((MPI_MAX_RANKS - 1) >> RANK_BITS == 0 && MPI_BUCKETS < 1 << 10, "an id has 63 bits");

int64_t step_id_pack(struct step_id id)
{
    return (int64_t)((uint64_t)mpi_bucket_of(id.finish_ns) << (32 + RANK_BITS) |
                     (uint64_t)id.rank << 32 | id.step);
}

static struct step_id unpack(int64_t index)
{
    return (struct step_id){(uint32_t)index, (uint32_t)(index >> 32) % MPI_MAX_RANKS,
                            mpi_bucket_middle((unsigned)(index >> (32 + RANK_BITS)))};
}

/* A waiting rank polls, sleeps and makes syscalls. */
static bool holds_up(const struct timeline_span *entry)
{
    enum kind kind = entry->span.kind;

    return entry->role == TIMELINE_OWN && kind != KIND_CODE &&
           (!kind_info(kind)->is_voluntary || kind == KIND_SIGNAL);
}

/*
 * From when the rank has not had `finish_ns` to itself. After a long hold it may wait a little
 * more, for a peer that has to answer.
 */
static uint64_t held_from_ns(const struct outlier *outlier, uint64_t finish_ns)
{
    uint64_t at_ns = outlier->start_ns + outlier->duration_ns;
    uint64_t from_ns = at_ns;
    uint64_t free_ns = 0;

    while (at_ns > outlier->start_ns &&
           free_ns <= finish_ns + (at_ns - outlier->start_ns) / SMALL_PART) {
        const struct span *latest = NULL;

        vector_for_each (entry, &outlier->timeline)
            if (holds_up(entry) && entry->span.start_ns < at_ns &&
                (!latest || MIN(entry->span.end_ns, at_ns) > MIN(latest->end_ns, at_ns)))
                latest = &entry->span;
        if (!latest)
            break;
        free_ns += SATURATING_SUB(at_ns, latest->end_ns);
        at_ns = latest->start_ns;
        if (free_ns <= finish_ns + (latest->end_ns - latest->start_ns) / SMALL_PART)
            from_ns = at_ns;
    }
    return MAX(from_ns, outlier->start_ns);
}

/* The part of a cause that lies after `from_ns`. */
static struct cause cause_from(const struct outlier *outlier, struct cause cause, uint64_t from_ns)
{
    uint64_t end_ns = outlier->start_ns + outlier->duration_ns;
    uint64_t ns = 0;

    vector_for_each (entry, &outlier->timeline) {
        const struct span *span = &entry->span;

        if (holds_up(entry) && span->kind == cause.culprit.kind && span->name == cause.culprit.name)
            ns += SATURATING_SUB(MIN(span->end_ns, end_ns), MAX(span->start_ns, from_ns));
    }
    cause.start_ns = MAX(cause.start_ns, from_ns);
    cause.ns = MIN(cause.ns, ns);
    cause.traced_ns = MIN(cause.traced_ns, ns);
    return cause;
}

static struct row row_of(const struct feed *feed, struct step_id id, enum job_cause_role role)
{
    return (struct row){
        names_intern(feed->names, JOB_CAUSES),
        .numbers = {[CAUSE_RANK] = id.rank, [CAUSE_STEP] = id.step, [CAUSE_ROLE] = role}};
}

static int send_culprit(const struct feed *feed, struct row row, const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;

    row.texts[0] = culprit->name;
    row.texts[1] = culprit->detail;
    row.texts[2] = culprit->source;
    row.texts[3] = cause->stack;
    row.numbers[CAUSE_START_NS] = cause->start_ns;
    row.numbers[CAUSE_NS] = cause->ns;
    row.numbers[CAUSE_TRACED_NS] = cause->traced_ns;
    row.numbers[CAUSE_KIND] = culprit->kind;
    row.numbers[CAUSE_MECHANISM] = culprit->mechanism;
    row.numbers[CAUSE_PID] = culprit->pid;
    row.numbers[CAUSE_TID] = culprit->tid;
    row.numbers[CAUSE_CPU] = culprit->cpu;
    row.numbers[CAUSE_IS_SELF] = culprit->self;
    row.numbers[CAUSE_IS_SAMPLED] = culprit->sampled;
    row.numbers[CAUSE_ADDRESS] = cause->address;
    return feed_row(feed, &row);
}

static int send_root(const struct feed *feed, struct step_id id, const struct root *root)
{
    int error = 0;

    for (const struct hop *sent = NULL; sent != root->hop && !error;) {
        const struct hop *hop = root->hop;
        struct row row = row_of(feed, id, ROLE_OF_HOP);

        while (hop->waiter != sent)
            hop = hop->waiter;
        row.texts[0] = hop->comm;
        row.texts[1] = hop->waits_for;
        row.numbers[CAUSE_PID] = hop->pid;
        row.numbers[CAUSE_TID] = hop->tid;
        error = feed_row(feed, &row);
        sent = hop;
    }
    return error
               ?: send_culprit(feed, row_of(feed, id, ROLE_OF_ROOT),
                               &(struct cause){root->culprit, .address = root->address,
                                               .stack = root->stack});
}

int step_causes_send(const struct feed *feed, const struct outlier *outlier)
{
    const struct step_id id = unpack(outlier->iteration);
    const struct row lost = row_of(feed, id, ROLE_OF_LOST_EVIDENCE);
    uint64_t from_ns = id.finish_ns ? held_from_ns(outlier, id.finish_ns) : 0;
    size_t room = id.step == CAUSE_STEP_NOW ? 1 : MOST_CAUSES;
    int error = outlier->incomplete ? feed_row(feed, &lost) : 0;

    vector_for_each (whole, &outlier->causes) {
        const struct cause cause = id.finish_ns ? cause_from(outlier, *whole, from_ns) : *whole;

        if (error || !room ||
            cause.ns < (id.finish_ns ? LEAST_HELD_NS : outlier->excess_ns / SMALL_PART))
            continue;
        room--;
        error = cause.culprit.root ? send_root(feed, id, cause.culprit.root) : 0;
        error = error ?: send_culprit(feed, row_of(feed, id, ROLE_OF_CAUSE), &cause);
    }
    return error;
}
