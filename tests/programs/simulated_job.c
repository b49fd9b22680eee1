/*
 * Writes the recordings of an MPI job that never ran:  simulated_job RANKS PER_NODE SPIKES SEED
 * Each step is some work, a message to the next rank and an allreduce. In some steps a random rank
 * is preempted. Each node has a clock of its own.
 * It prints the rank and the cost of each spike.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/random.h"
#include "model/facts.h"
#include "model/job_rows.h"
#include "mpi_region.h"
#include "store/recorder.h"

#define STEPS_APART 100
#define STEP_NS_USUAL NS_PER_MS
#define WORK_NS (900 * NS_PER_US)
#define CALL_NS (50 * NS_PER_US)
#define ALLREDUCE_CHANNEL 7
#define RECEIVE_SITE 1
#define ALLREDUCE_SITE 2

struct node {
    struct feed feed;
    uint64_t origin_ns;
    uint64_t rank_count;
    uint64_t first_rank;
    uint64_t end_rank;
    uint64_t spike_count;
    uint64_t seed;
};

struct spike {
    uint64_t rank;
    uint64_t ns;
    uint64_t step;
};

static struct spike spike_of(const struct node *node, uint64_t number)
{
    uint64_t random = random_mix(node->seed * 1000003 + number + 1);

    return (struct spike){random % node->rank_count, NS_PER_MS + (random >> 32) % (9 * NS_PER_MS),
                          (number + 1) * STEPS_APART};
}

static void send(const struct node *node, const char *table, struct row row)
{
    row.table = names_intern(node->feed.names, table);
    for (size_t i = 0; i < ROW_TEXTS; i++)
        row.texts[i] = names_intern(node->feed.names, row.texts[i]);
    feed_row(&node->feed, &row);
}

static void send_step(const struct node *node, uint64_t rank, uint64_t *count, struct mpi_step step)
{
    struct row row = {.numbers = {[STEP_RANK] = rank,
                                  step.type,
                                  step.start_ns,
                                  step.end_ns - step.start_ns,
                                  step.usual_ns,
                                  rank + 1000,
                                  step.site,
                                  step.meeting.channel,
                                  step.meeting.sequence,
                                  (uint64_t)step.meeting.peer + 1,
                                  step.meeting.flags,
                                  0,
                                  1,
                                  step.members.count}};

    send(node, JOB_STEPS, row);
    ++*count;
}

static uint64_t channel_of(uint64_t from, uint64_t to)
{
    return random_mix(from << 32 | to) | 3;
}

/* The next rank waits for the late one's message, and all others wait for both in the allreduce. */
static void send_spike(const struct node *node, uint64_t rank, struct spike spike, uint64_t at_ns,
                       uint64_t *count)
{
    uint64_t next = (rank + 1) % node->rank_count;
    uint64_t before = (rank + node->rank_count - 1) % node->rank_count;
    const struct mpi_meeting sent = {channel_of(rank, next), spike.step, (int32_t)next, 0};
    const struct mpi_meeting received = {channel_of(before, rank), spike.step, (int32_t)before, 0};
    struct mpi_step all = {at_ns + WORK_NS + CALL_NS,
                           at_ns + STEP_NS_USUAL + spike.ns,
                           CALL_NS,
                           {ALLREDUCE_CHANNEL, spike.step, MPI_NO_RANK,
                            MPI_STEP_COLLECTIVE | MPI_STEP_SYNC | MPI_STEP_WORLD},
                           {0, 1, (uint32_t)node->rank_count},
                           .site = ALLREDUCE_SITE,
                           .type = MPI_STEP_CALL};
    uint64_t back_ns = at_ns + WORK_NS + spike.ns;

    if (rank == spike.rank) {
        send_step(node, rank, count,
                  (struct mpi_step){at_ns, back_ns, WORK_NS, .site = RECEIVE_SITE,
                                    .type = MPI_STEP_STRETCH});
        send(node, JOB_CAUSES,
             (struct row){.texts = {"hog"},
                          .numbers = {[CAUSE_RANK] = rank,
                                      *count - 1,
                                      ROLE_OF_CAUSE,
                                      at_ns,
                                      spike.ns,
                                      spike.ns,
                                      KIND_PREEMPT}});
        send_step(node, rank, count,
                  (struct mpi_step){back_ns, back_ns + CALL_NS, 0, sent, .site = RECEIVE_SITE,
                                    .type = MPI_STEP_ARRIVAL});
    } else if (before == spike.rank) {
        send_step(node, rank, count,
                  (struct mpi_step){at_ns + WORK_NS, back_ns + CALL_NS, CALL_NS, received,
                                    .site = RECEIVE_SITE, .type = MPI_STEP_CALL});
    }
    if (rank == spike.rank || before == spike.rank) {
        all.start_ns += spike.ns;
        all.type = MPI_STEP_ARRIVAL;
    }
    send_step(node, rank, count, all);
    /* Its first call after a wait is told too. */
    all.meeting.sequence++;
    all.start_ns = all.end_ns + WORK_NS + CALL_NS;
    all.end_ns += STEP_NS_USUAL;
    all.type = MPI_STEP_ARRIVAL;
    if (rank != spike.rank && before != spike.rank)
        send_step(node, rank, count, all);
}

static void send_site(const struct node *node, uint64_t number, const char *call, uint64_t members)
{
    uint64_t calls = (node->end_rank - node->first_rank) * (node->spike_count + 1) * STEPS_APART;

    send(node, JOB_SITES,
         (struct row){.texts = {call, "step (simulated.c:1)"},
                      .numbers = {[SITE_NUMBER] = number,
                                  [SITE_MEMBER_COUNT] = members,
                                  [SITE_MIN_NS] = CALL_NS,
                                  CALL_NS}});
    if (number)
        send(node, JOB_TIMES,
             (struct row){.numbers = {[TIMES_SITE] = number, mpi_bucket_of(CALL_NS), calls}});
}

static void send_node(const struct node *node)
{
    uint64_t apart_ns = STEPS_APART * STEP_NS_USUAL;

    feed_fact(&node->feed, 0, FACT_JOB, "simulated");
    feed_fact(&node->feed, 0, FACT_JOB_NODE, "%" PRIu64, node->first_rank);
    feed_fact(&node->feed, 0, FACT_COMMAND, "trace");
    feed_fact(&node->feed, 0, FACT_TRACED, "yes");
    feed_fact(&node->feed, 0, FACT_HOSTNAME, "node%" PRIu64, node->first_rank);
    send(node, JOB_NODES,
         (struct row){.numbers = {[NODE_RANK_COUNT] = node->rank_count,
                                  node->origin_ns,
                                  node->origin_ns + (node->spike_count + 1) * apart_ns,
                                  MPI_DEFAULT_FLOOR_NS,
                                  true}});
    send_site(node, 0, "MPI_Init", 1);
    send_site(node, RECEIVE_SITE, "MPI_Sendrecv", 1);
    send_site(node, ALLREDUCE_SITE, "MPI_Allreduce", node->rank_count);
    for (uint64_t rank = node->first_rank; rank < node->end_rank; rank++) {
        /* A clock that is off by up to a spike's length, as drift would leave it. */
        uint64_t skew_ns = random_mix(node->first_rank + 1) % (20 * NS_PER_MS);
        uint64_t count = 0;

        send(node, JOB_RANKS,
             (struct row){.numbers = {[RANK_NUMBER] = rank, rank + 1000, WORK_NS}});
        for (uint64_t number = 0; number < node->spike_count; number++)
            send_spike(node, rank, spike_of(node, number),
                       node->origin_ns + skew_ns + number * apart_ns, &count);
    }
}

static int write_node(struct node node)
{
    struct output_file file = {0};
    struct recorder *recorder = NULL;
    char path[64];

    snprintf(path, sizeof(path), "node%06" PRIu64 ".wlr", node.first_rank);
    if (output_file_open(
            &file, &(struct output_file_options){path, .is_recording = true, .overwrite = true}) ||
        recorder_start(&file, &(struct recorder_options){0}, &recorder))
        return 1;
    node.feed = (struct feed){recorder_sink(recorder), names_new(NAMES_DEFAULT_LIMIT)};
    send_node(&node);
    int error = recorder_finish(recorder) ?: output_file_close(&file);

    names_free(node.feed.names);
    return error;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    uint64_t per_node = strtoul(argv[2], NULL, 10);
    struct node node = {.rank_count = strtoul(argv[1], NULL, 10),
                        .spike_count = strtoul(argv[3], NULL, 10),
                        .seed = strtoul(argv[4], NULL, 10)};

    if (node.rank_count < 3 || !per_node)
        return 2;
    for (; node.first_rank < node.rank_count; node.first_rank += per_node) {
        node.end_rank = MIN(node.first_rank + per_node, node.rank_count);
        node.origin_ns =
            NS_PER_SECOND + random_mix(node.first_rank + node.seed) % (1000000 * NS_PER_SECOND);
        if (write_node(node))
            return 1;
    }
    for (uint64_t number = 0; number < node.spike_count; number++)
        printf("%" PRIu64 " %" PRIu64 "\n", spike_of(&node, number).rank,
               spike_of(&node, number).ns * (node.rank_count - 1));
    return 0;
}
