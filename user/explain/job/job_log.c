#include "explain/job/job_log.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define MOST_STEPS (256U << 20)
#define MOST_SITES 16384
#define MOST_CAUSES_OF_STEP 16
#define LONGEST_CHAIN 32
/* Sums over a million ranks still fit. */
#define LONGEST_NS (1ULL << 42)
#define LATEST_NS (1ULL << 60)

/* Not an errno: the row goes into the table of losses. */
#define UNSOUND 1

#define grow_to(vector, wanted)                                                                    \
    ({                                                                                             \
        int grow_error = 0;                                                                        \
        while (!grow_error && (vector)->count < (wanted))                                          \
            grow_error = vector_push(vector, (__typeof__(*(vector)->items)){0});                   \
        grow_error;                                                                                \
    })

bool job_log_wants(const struct row *row)
{
    return row->table && text_starts_with(row->table, JOB_TABLE_PREFIX);
}

static int add_node(struct job_log *log, const struct row *row, struct report *report UNUSED)
{
    const uint64_t *numbers = row->numbers;
    struct job_node *node = &log->nodes.items[numbers[JOB_NODE]];

    if (!numbers[NODE_RANK_COUNT] || numbers[NODE_RANK_COUNT] > MPI_MAX_RANKS ||
        MAX(numbers[NODE_ORIGIN_NS], numbers[NODE_NOW_NS]) > LATEST_NS)
        return UNSOUND;
    node->origin_ns = numbers[NODE_ORIGIN_NS];
    node->now_ns = numbers[NODE_NOW_NS];
    node->is_finished = numbers[NODE_IS_FINISHED];
    log->rank_count = MAX(log->rank_count, (uint32_t)numbers[NODE_RANK_COUNT]);
    log->floor_ns = MAX(log->floor_ns, MIN(numbers[NODE_FLOOR_NS], LONGEST_NS));
    return grow_to(&log->ranks, log->rank_count);
}

/* The second column of these rows is the rank. NULL if the row is unsound. */
static struct job_rank *rank_of(const struct job_log *log, const struct row *row)
{
    struct job_rank *rank = row->numbers[RANK_NUMBER] < log->ranks.count
                                ? &log->ranks.items[row->numbers[RANK_NUMBER]]
                                : NULL;

    if (!rank || (rank->is_known && rank->node != row->numbers[JOB_NODE]))
        return NULL;
    rank->is_known = true;
    rank->node = (uint16_t)row->numbers[JOB_NODE];
    return rank;
}

static uint32_t peer_of(const struct job_log *log, const uint64_t *meeting)
{
    return meeting[MEETING_PEER] - 1 < log->rank_count ? (uint32_t)meeting[MEETING_PEER] - 1
                                                       : JOB_NONE;
}

/* A stride that leads out of the job is dropped. */
static struct mpi_members members_of(const struct job_log *log, const uint64_t *meeting)
{
    struct mpi_members members = {(int32_t)meeting[MEETING_FIRST], (int32_t)meeting[MEETING_STRIDE],
                                  (uint32_t)MIN(meeting[MEETING_COUNT], log->rank_count)};
    int64_t last = members.first + ((int64_t)members.count - 1) * members.stride;

    if (MIN(members.first, last) < 0 || MAX(members.first, last) >= log->rank_count)
        members.stride = 0;
    return members;
}

static int add_rank(struct job_log *log, const struct row *row, struct report *report UNUSED)
{
    const uint64_t *numbers = row->numbers;
    const uint64_t *meeting = numbers + RANK_MEETING;
    struct job_rank *rank = rank_of(log, row);

    if (!rank || MAX(numbers[RANK_SEEN_NS], numbers[RANK_SINCE_NS]) > LATEST_NS)
        return UNSOUND;
    rank->meeting =
        (struct mpi_meeting){meeting[MEETING_CHANNEL], meeting[MEETING_SEQUENCE],
                             (int32_t)peer_of(log, meeting), (uint32_t)meeting[MEETING_FLAGS]};
    rank->members = members_of(log, meeting);
    rank->longest_usual_ns = MIN(numbers[RANK_LONGEST_USUAL_NS], LONGEST_NS);
    rank->seen_ns = numbers[RANK_SEEN_NS];
    rank->since_ns = numbers[RANK_SINCE_NS];
    rank->site = (uint16_t)numbers[RANK_SITE];
    rank->is_unsure = numbers[RANK_IS_UNSURE];
    rank->is_in_call = numbers[RANK_IS_IN_CALL];
    rank->has_ended = numbers[RANK_HAS_ENDED];
    return 0;
}

static int add_step(struct job_log *log, const struct row *row, struct report *report UNUSED)
{
    const uint64_t *numbers = row->numbers;
    const uint64_t *meeting = numbers + STEP_MEETING;
    const struct mpi_members members = members_of(log, meeting);
    struct job_rank *rank = rank_of(log, row);
    int64_t count = members.count;

    if (!rank || numbers[STEP_TYPE] > MPI_STEP_ARRIVAL || numbers[STEP_START_NS] > LATEST_NS ||
        log->step_count == MOST_STEPS)
        return UNSOUND;
    log->step_count++;
    return vector_push(
        &rank->steps,
        (struct job_step){.start_ns = numbers[STEP_START_NS],
                          .ns = MIN(numbers[STEP_NS], LONGEST_NS),
                          .usual_ns = numbers[STEP_USUAL_NS],
                          .channel = meeting[MEETING_CHANNEL],
                          .sequence = meeting[MEETING_SEQUENCE],
                          .member_sum = members.stride
                                            ? (uint64_t)(count * members.first +
                                                         count * (count - 1) / 2 * members.stride)
                                            : 0,
                          .member_count = members.count,
                          .peer = peer_of(log, meeting),
                          .tid = (uint32_t)numbers[STEP_TID],
                          .meeting = JOB_NONE,
                          .site = (uint16_t)numbers[STEP_SITE],
                          .type = (uint8_t)numbers[STEP_TYPE],
                          .flags = (uint8_t)meeting[MEETING_FLAGS]});
}

static struct cause cause_of(const struct row *row)
{
    const uint64_t *numbers = row->numbers;
    uint64_t ns = MIN(numbers[CAUSE_NS], LONGEST_NS);

    return (struct cause){
        {row->texts[0], row->texts[1], row->texts[2], .rank = (uint32_t)numbers[CAUSE_RANK] + 1,
         .pid = (uint32_t)numbers[CAUSE_PID], .tid = (uint32_t)numbers[CAUSE_TID],
         .cpu = (uint16_t)numbers[CAUSE_CPU], .participant = (uint16_t)numbers[JOB_NODE],
         .kind = (uint8_t)numbers[CAUSE_KIND], .mechanism = (uint8_t)numbers[CAUSE_MECHANISM],
         .self = numbers[CAUSE_IS_SELF], .sampled = numbers[CAUSE_IS_SAMPLED]},
        MIN(numbers[CAUSE_START_NS], LATEST_NS),
        ns,
        MIN(numbers[CAUSE_TRACED_NS], ns),
        numbers[CAUSE_ADDRESS],
        row->texts[3]};
}

static int keep_cause(struct job_log *log, struct job_rank *rank, struct job_step *step,
                      struct cause cause)
{
    cause.culprit.root = log->root;
    log->root = NULL;
    if (!step) {
        rank->doing = rank->doing ?: malloc(sizeof(cause));
        if (rank->doing)
            *rank->doing = cause;
        return rank->doing ? 0 : -ENOMEM;
    }
    if (!step->cause_count)
        step->first_cause = (uint32_t)log->causes.count;
    if (step->first_cause + step->cause_count != log->causes.count ||
        step->cause_count == MOST_CAUSES_OF_STEP)
        return UNSOUND;
    int error = vector_push(&log->causes, cause);

    step->cause_count += !error;
    return error;
}

static size_t depth_of(const struct hop *hop)
{
    size_t depth = 0;

    for (; hop; hop = hop->waiter)
        depth++;
    return depth;
}

static int add_cause(struct job_log *log, const struct row *row, struct report *report)
{
    const uint64_t *numbers = row->numbers;
    const struct cause cause = cause_of(row);
    const struct hop *hop = log->hop;
    struct job_rank *rank = rank_of(log, row);
    bool is_now = numbers[CAUSE_STEP] == CAUSE_STEP_NOW;

    log->hop = NULL;
    if (!rank || (!is_now && numbers[CAUSE_STEP] >= rank->steps.count) ||
        numbers[CAUSE_KIND] >= KIND_COUNT || numbers[CAUSE_MECHANISM] >= MECHANISM_COUNT)
        return UNSOUND;
    struct job_step *step = is_now ? NULL : &rank->steps.items[numbers[CAUSE_STEP]];

    switch (numbers[CAUSE_ROLE]) {
    case ROLE_OF_HOP:
        if (depth_of(hop) > LONGEST_CHAIN)
            return UNSOUND;
        log->hop = chains_hop(&report->chains, (struct hop){hop, row->texts[0], row->texts[1],
                                                            cause.culprit.pid, cause.culprit.tid});
        return log->hop ? 0 : -ENOMEM;
    case ROLE_OF_ROOT:
        if (!hop)
            return UNSOUND;
        log->root = chains_root(&report->chains,
                                &(struct root){cause.culprit, hop, cause.stack, cause.address});
        return log->root ? 0 : -ENOMEM;
    case ROLE_OF_LOST_EVIDENCE:
        if (step)
            step->is_incomplete = true;
        return 0;
    default:
        return keep_cause(log, rank, step, cause);
    }
}

static int add_site(struct job_log *log, const struct row *row, struct report *report UNUSED)
{
    struct job_node *node = &log->nodes.items[row->numbers[JOB_NODE]];
    uint64_t number = row->numbers[SITE_NUMBER];

    if (number >= MOST_SITES || number > node->sites.count || !row->texts[0] ||
        row->numbers[SITE_LEAST_RANK] >= log->rank_count)
        return UNSOUND;
    if (grow_to(&node->sites, number + 1))
        return -ENOMEM;
    struct job_site *site = &node->sites.items[number];

    site->call = row->texts[0];
    site->place = row->texts[1];
    site->buckets.count = 0;
    memcpy(site->numbers, row->numbers, sizeof(site->numbers));
    return 0;
}

static int add_times(struct job_log *log, const struct row *row, struct report *report UNUSED)
{
    struct job_node *node = &log->nodes.items[row->numbers[JOB_NODE]];
    uint64_t bucket = row->numbers[TIMES_FIRST_BUCKET];
    int error = 0;

    if (row->numbers[TIMES_SITE] >= node->sites.count)
        return UNSOUND;
    struct job_site *site = &node->sites.items[row->numbers[TIMES_SITE]];

    for (size_t column = TIMES_COUNTS; column < ROW_NUMBERS && bucket < MPI_BUCKETS;
         column++, bucket++)
        if (row->numbers[column] && site->buckets.count < MPI_BUCKETS && !error)
            error = vector_push(
                &site->buckets,
                (struct job_bucket){MIN(row->numbers[column], LONGEST_NS), (uint32_t)bucket});
    return error;
}

int job_log_add(struct job_log *log, const struct row *row, struct report *report)
{
    static const struct {
        const char *table;
        int (*add)(struct job_log *log, const struct row *row, struct report *report);
    } tables[] = {{JOB_STEPS, add_step}, {JOB_CAUSES, add_cause}, {JOB_TIMES, add_times},
                  {JOB_SITES, add_site}, {JOB_RANKS, add_rank},   {JOB_NODES, add_node}};
    int outcome = UNSOUND;

    for (size_t i = 0; i < ARRAY_SIZE(tables) && row->numbers[JOB_NODE] < MAX_PARTICIPANTS; i++) {
        if (!text_equal(row->table, tables[i].table))
            continue;
        outcome =
            grow_to(&log->nodes, row->numbers[JOB_NODE] + 1) ?: tables[i].add(log, row, report);
        break;
    }
    if (outcome == UNSOUND)
        losses_add(&report->losses, LOSS_UNREADABLE, 1);
    return MIN(outcome, 0);
}

void job_log_free(struct job_log *log)
{
    vector_for_each (rank, &log->ranks) {
        vector_free(&rank->steps);
        free(rank->doing);
    }
    vector_for_each (node, &log->nodes) {
        vector_for_each (site, &node->sites)
            vector_free(&site->buckets);
        vector_free(&node->sites);
    }
    vector_free(&log->ranks);
    vector_free(&log->nodes);
    vector_free(&log->causes);
    *log = (struct job_log){0};
}

/* MPI_Init ends everywhere at about once. That serves to show a time, and joins nothing. */
uint64_t job_log_instant(const struct job_log *log, uint32_t rank, uint64_t ns)
{
    uint64_t own_ns = log->nodes.items[log->ranks.items[rank].node].origin_ns;

    return SATURATING_SUB(ns + log->nodes.items->origin_ns, own_ns);
}

const struct job_site *job_log_site(const struct job_log *log, uint32_t rank, uint16_t site)
{
    static const struct job_site unknown = {.call = "MPI (a call that was not yet named)"};
    const struct job_node *node = &log->nodes.items[log->ranks.items[rank].node];

    return site < node->sites.count ? &node->sites.items[site] : &unknown;
}

const char *job_site_name(const struct job_site *site, struct names *names)
{
    return site->place ? names_format(names, "%s in %s", site->call, site->place)
                       : names_intern(names, site->call);
}
