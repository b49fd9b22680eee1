/*
 * Reads the steps of a node's ranks. Each goes out as a row, and each long one also as an
 * iteration, so that the analysis finds its causes.
 */
#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "model/job_rows.h"
#include "sources/mpi/call_sites.h"
#include "sources/mpi/step_causes.h"
#include "sources/source.h"

/* Of the whole job. Whenever a rank has sent its share, the floor doubles. */
#define MOST_STEPS (2U << 20)
#define LEAST_SHARE 512
#define MOST_SHARE 200000
#define HEARTBEAT_NS (600 * NS_PER_MS)
#define TOTALS_PERIOD_NS (5 * NS_PER_SECOND)
#define TOTALS_PART 20 /* of the time so far */
#define STUCK_NS (500 * NS_PER_MS)
#define LOOK_AGAIN_NS (2 * NS_PER_SECOND)
#define LEAST_FINISH_NS (100 * NS_PER_US)
#define FINISH_PART 10

struct mpi_source {
    const struct source_context *context;
    struct node *node;
    struct call_sites sites;
    struct timed_name *calls;
    struct timed_name *absences;
    uint64_t floor_ns;
    uint64_t raise_at_steps;
    uint64_t began_ns;
    uint64_t heartbeat_ns;
    uint64_t totals_ns;
    unsigned fill_percent;
};

static uint64_t share_of_steps(const struct node *node)
{
    return CLAMP(MOST_STEPS / MAX(node->rank_count, 1), LEAST_SHARE, MOST_SHARE);
}

static void close_mpi(void *source)
{
    struct mpi_source *mpi = source;

    call_sites_close(&mpi->sites);
    free(mpi);
}

static struct timed_name *add_series(const struct source_context *context, const char *name,
                                     uint16_t flags)
{
    struct timed_name *timed = series_table_add_fixed(
        context->table, &(struct series){names_intern(context->feed->names, name),
                                         .threshold_ns = 1, .flags = flags});

    /* The analysis judges nothing before a series has a median. */
    if (timed)
        histogram_add(timed_name_histogram(timed), 1);
    return timed;
}

static int open_mpi(const struct source_context *context, void **source)
{
    const struct mpi_request *request = &context->requests->mpi;
    struct mpi_source *mpi = calloc(1, sizeof(*mpi));

    if (!mpi)
        return log_failure(-ENOMEM, "out of memory");
    *mpi = (struct mpi_source){context,
                               request->node,
                               .calls = add_series(context, "calls", SERIES_SLEEPS),
                               .absences = add_series(context, "absences", 0),
                               .floor_ns = request->floor_ns ?: MPI_DEFAULT_FLOOR_NS,
                               .raise_at_steps = share_of_steps(request->node),
                               .began_ns = clock_now_ns()};
    if (call_sites_open(&mpi->sites) || !mpi->calls || !mpi->absences) {
        close_mpi(mpi);
        return log_failure(-ENOMEM, "out of memory");
    }
    *source = mpi;
    return 0;
}

static void put_meeting(uint64_t *numbers, const struct mpi_meeting *meeting,
                        const struct mpi_members *members)
{
    numbers[MEETING_CHANNEL] = meeting->channel;
    numbers[MEETING_SEQUENCE] = meeting->sequence;
    numbers[MEETING_PEER] = (uint32_t)meeting->peer + 1;
    numbers[MEETING_FLAGS] = meeting->flags;
    numbers[MEETING_FIRST] = (uint32_t)members->first;
    numbers[MEETING_STRIDE] = (uint32_t)members->stride;
    numbers[MEETING_COUNT] = members->count;
}

static int send_step(const struct mpi_source *mpi, struct node_rank *rank,
                     const struct mpi_step *step)
{
    const struct feed *feed = mpi->context->feed;
    struct row row = {names_intern(feed->names, JOB_STEPS),
                      .numbers = {[STEP_RANK] = rank->number,
                                  [STEP_TYPE] = step->type,
                                  [STEP_START_NS] = step->start_ns,
                                  [STEP_NS] = step->end_ns - step->start_ns,
                                  [STEP_USUAL_NS] = step->usual_ns,
                                  [STEP_TID] = step->tid,
                                  [STEP_SITE] = call_sites_number(rank, step->site)}};

    put_meeting(row.numbers + STEP_MEETING, &step->meeting, &step->members);
    rank->step_count++;
    return feed_row(feed, &row);
}

/* Stretches between the same sites that take about as long hold the same routine work. */
static struct timed_name *series_of(const struct mpi_source *mpi, const struct node_rank *rank,
                                    const struct mpi_step *step)
{
    char name[64];
    int length = snprintf(
        name, sizeof(name), "%u %u %u", call_sites_number(rank, step->site_before),
        call_sites_number(rank, step->site), mpi_bucket_of(step->usual_ns) >> MPI_SUB_BITS);
    struct timed_name *timed = series_table_find(mpi->context->table, name, (size_t)length);

    if (timed)
        histogram_add(timed_name_histogram(timed), step->usual_ns);
    return timed;
}

static int offer_step(const struct mpi_source *mpi, const struct node_rank *rank,
                      const struct mpi_step *step)
{
    bool may_wait = step->type == MPI_STEP_CALL || step->meeting.flags & MPI_STEP_POLLED;
    uint64_t ns = step->end_ns - step->start_ns;
    uint64_t shortest_ns = rank->region->sites[step->site % MPI_MAX_SITES].min_ns;
    struct step_id id = {(uint32_t)rank->step_count, rank->number, 0};

    if (may_wait && step->type == MPI_STEP_REFERENCE)
        return 0;
    /* The shortest call is no guide while the long one is the only one. */
    if (may_wait)
        id.finish_ns = MAX(2 * MIN(shortest_ns, step->usual_ns) + LEAST_FINISH_NS,
                           SATURATING_SUB(ns, step->usual_ns) / FINISH_PART);
    struct timed_name *timed = may_wait ? mpi->calls : series_of(mpi, rank, step);
    const struct iteration iteration = {
        step_id_pack(id),
        step->start_ns,
        step->start_ns,
        step->end_ns,
        .usual_ns = may_wait ? 1 : MAX(step->usual_ns, 1),
        .tid = step->tid,
        .flags = step->type == MPI_STEP_REFERENCE ? ITERATION_REFERENCE : 0};

    return timed ? timed_name_offer(timed, &iteration) : -ENOMEM;
}

static int take_step(const struct mpi_source *mpi, struct node_rank *rank, struct mpi_step step,
                     uint64_t now_ns)
{
    int error = 0;

    if (step.type > MPI_STEP_REFERENCE || step.start_ns > step.end_ns ||
        step.end_ns > now_ns + NS_PER_MS || step.start_ns < mpi->began_ns ||
        rank->step_count >= CAUSE_STEP_NOW) {
        series_table_note_lost(mpi->context->table, LOSS_UNREADABLE, 1);
        return 0;
    }
    if (step.type != MPI_STEP_ALSO && step.type != MPI_STEP_ARRIVAL)
        error = offer_step(mpi, rank, &step);
    return error || step.type == MPI_STEP_REFERENCE ? error : send_step(mpi, rank, &step);
}

static void count_losses(const struct mpi_source *mpi, struct node_rank *rank)
{
    uint64_t untimed = MAX(rank->region->untimed, rank->counted_untimed);
    uint64_t dropped = MAX(rank->region->dropped, rank->counted_dropped);

    if (untimed && !rank->counted_untimed)
        feed_note(mpi->context->feed, PARTICIPANT_LOCAL,
                  "some ranks call MPI from several threads at once, or from over %d places; their "
                  "calls cannot be joined with those of other ranks",
                  MPI_MAX_SITES);
    series_table_note_lost(mpi->context->table, LOSS_UNTIMED, untimed - rank->counted_untimed);
    series_table_note_lost(mpi->context->table, LOSS_ITERATION_RECORDS,
                           dropped - rank->counted_dropped);
    rank->counted_untimed = untimed;
    rank->counted_dropped = dropped;
}

/* A rank that stays away from MPI is explained again and again, in case the job is killed. */
static int follow_state(const struct mpi_source *mpi, const struct node_rank *rank, uint64_t now_ns)
{
    struct series_table *table = mpi->context->table;
    const struct mpi_state state = rank->region->state;
    uint64_t since_ns = CLAMP(state.since_ns, mpi->began_ns, now_ns);

    series_table_note_open(table, since_ns);
    series_table_watch(table, NULL,
                       (struct deadline){&rank->region->state.overdue_ns,
                                         .look_period_ns = 4 * mpi->floor_ns, .tid = state.tid});
    if (state.is_in_call || now_ns - since_ns < STUCK_NS)
        return 0;
    since_ns = now_ns - (now_ns - since_ns) % LOOK_AGAIN_NS;
    return timed_name_note_open(
        mpi->absences,
        &(struct iteration){step_id_pack((struct step_id){CAUSE_STEP_NOW, rank->number, 0}),
                            since_ns, since_ns, now_ns, .usual_ns = 1, .tid = state.tid});
}

static int read_rank(struct mpi_source *mpi, struct node_rank *rank)
{
    struct mpi_region *region = rank->region;
    uint64_t head = __atomic_load_n(&region->head, __ATOMIC_ACQUIRE);
    uint64_t waiting = MIN(head - rank->tail, MPI_RING_STEPS);
    uint64_t now_ns = clock_now_ns();
    int error = call_sites_follow(&mpi->sites, rank);

    mpi->fill_percent = MAX(mpi->fill_percent, (unsigned)(waiting * 100 / MPI_RING_STEPS));
    for (rank->tail = head - waiting; rank->tail != head && !error; rank->tail++)
        error = take_step(mpi, rank, region->steps[rank->tail % MPI_RING_STEPS], now_ns);
    __atomic_store_n(&region->tail, head, __ATOMIC_RELEASE);
    if (rank->step_count > mpi->raise_at_steps) {
        mpi->raise_at_steps = rank->step_count + share_of_steps(mpi->node) / 4;
        mpi->floor_ns = MIN(2 * mpi->floor_ns, UINT64_MAX / 4);
    }
    if (region->floor_ns != mpi->floor_ns)
        __atomic_store_n(&region->floor_ns, mpi->floor_ns, __ATOMIC_RELAXED);
    count_losses(mpi, rank);
    if (error || rank->socket < 0)
        return error;
    rank->seen_ns = now_ns;
    if (rank->is_welcome)
        return region->origin_ns ? follow_state(mpi, rank, now_ns) : 0;
    mpi->context->trace_process(mpi->context->owner, rank->pid);
    rank->is_welcome = true;
    node_answer(rank, 0, -1);
    return 0;
}

static int send_rank(const struct feed *feed, struct node_rank *rank)
{
    const struct mpi_state state = rank->region->state;
    struct row row = {names_intern(feed->names, JOB_RANKS),
                      .numbers = {[RANK_NUMBER] = rank->number,
                                  [RANK_PID] = (uint64_t)rank->pid,
                                  [RANK_LONGEST_USUAL_NS] = rank->region->longest_usual_ns,
                                  [RANK_IS_UNSURE] = rank->counted_untimed != 0,
                                  [RANK_SEEN_NS] = rank->seen_ns,
                                  [RANK_IS_IN_CALL] = state.is_in_call,
                                  [RANK_SITE] = call_sites_number(rank, state.site),
                                  [RANK_SINCE_NS] = state.since_ns,
                                  [RANK_HAS_ENDED] = rank->socket < 0}};

    put_meeting(row.numbers + RANK_MEETING, &state.meeting, &state.members);
    rank->told_since_ns = state.since_ns;
    return feed_row(feed, &row);
}

/* The collector may be killed with the job, so a state that lasts is written down, and its end. */
static bool has_news(const struct mpi_source *mpi, uint64_t now_ns)
{
    vector_for_each (rank, &mpi->node->ranks) {
        uint64_t since_ns = rank->region ? rank->region->state.since_ns : 0;
        uint64_t stay_ns = since_ns ? SATURATING_SUB(now_ns, since_ns) : 0;
        bool has_moved = since_ns != rank->told_since_ns;

        if (has_moved &&
            (stay_ns >= STUCK_NS ||
             (rank->told_since_ns && rank->told_since_ns + STUCK_NS / 4 < mpi->totals_ns)))
            return true;
        if (stay_ns >= STUCK_NS && now_ns - mpi->totals_ns >= stay_ns / 4)
            return true;
    }
    return false;
}

static int send_node(struct mpi_source *mpi, uint64_t now_ns, bool is_last)
{
    const struct feed *feed = mpi->context->feed;
    const struct node_counts counts = node_count(mpi->node);
    uint64_t period_ns = MAX(TOTALS_PERIOD_NS, (now_ns - mpi->began_ns) / TOTALS_PART);
    bool sends_all = is_last || has_news(mpi, now_ns) ||
                     now_ns - MAX(mpi->totals_ns, mpi->began_ns) >= period_ns;
    struct row row = {names_intern(feed->names, JOB_NODES),
                      .numbers = {[NODE_RANK_COUNT] = mpi->node->rank_count,
                                  [NODE_NOW_NS] = now_ns,
                                  [NODE_FLOOR_NS] = mpi->floor_ns,
                                  [NODE_IS_FINISHED] = counts.finished == counts.joined}};
    int error = sends_all ? call_sites_send(&mpi->sites, mpi->node, feed) : 0;

    vector_for_each (rank, &mpi->node->ranks) {
        if (!rank->region)
            continue;
        row.numbers[NODE_ORIGIN_NS] = row.numbers[NODE_ORIGIN_NS] ?: rank->region->origin_ns;
        error = error ?: sends_all ? send_rank(feed, rank) : 0;
    }
    mpi->heartbeat_ns = now_ns;
    mpi->totals_ns = sends_all ? now_ns : mpi->totals_ns;
    return error ?: feed_row(feed, &row);
}

static int read_mpi(void *source, bool is_last)
{
    struct mpi_source *mpi = source;
    int error = 0;

    mpi->fill_percent = 0;
    vector_for_each (rank, &mpi->node->ranks)
        error = error ?: rank->region ? read_rank(mpi, rank) : 0;
    uint64_t now_ns = clock_now_ns();

    if (!error && (is_last || now_ns - mpi->heartbeat_ns >= HEARTBEAT_NS))
        error = send_node(mpi, now_ns, is_last);
    return error == -ENOMEM ? log_failure(error, "out of memory") : error;
}

static unsigned fill_percent(const void *source)
{
    return ((const struct mpi_source *)source)->fill_percent;
}

static bool is_wanted(const struct source_requests *requests)
{
    return requests->mpi.node;
}

const struct source_ops mpi_source = {
    .name = JOB_TRANSPORT,
    .flags = SOURCE_PICKS_PROCESSES,
    .is_wanted = is_wanted,
    .open = open_mpi,
    .close = close_mpi,
    .read = read_mpi,
    .fill_percent = fill_percent,
};
