#include "commands/trace/job_collector.h"

#include <inttypes.h>
#include <signal.h>

#include "base/log.h"
#include "commands/trace/node_recording.h"
#include "host/stop_signal.h"
#include "measure/job_merge.h"

#define MAX_THREADS 65536
#define SHORTEST_PAUSE_NS (2 * NS_PER_MS)
#define CALM_PAUSE_NS (50 * NS_PER_MS)
#define SHARING_PAUSE_NS (250 * NS_PER_MS) /* each round then preempts a rank */
/* A rank that waits may poll with a million short syscalls a second. */
#define SHORTEST_POLL_NS (20 * NS_PER_US)
#define NAP_NS (100 * NS_PER_MS)
#define LAST_CALL_NS (250 * NS_PER_MS)
#define PATIENCE_S 600

struct collector {
    const struct job_collector_options *options;
    struct node node;
    struct node_recording recording;
    struct outputs *outputs; /* on the node of rank 0 */
    bool has_opened_outputs;
    bool lacks_files;
};

static const char *program_of(const struct collector *collector)
{
    return basename(collector->options->trace->process.argv[0]);
}

/* Its own rank may be a script that has ended, while the others are still to come. */
static int await_first_rank(struct collector *collector)
{
    struct pollfd first = {collector->options->first_rank, POLLIN, 0};
    uint64_t give_up_ns = UINT64_MAX;
    int error = 0;

    while (!error && !node_first(&collector->node)) {
        if (give_up_ns == UINT64_MAX && poll(&first, 1, 0) > 0)
            give_up_ns = clock_now_ns() + LAST_CALL_NS;
        if (stop_signal_received())
            return -EINTR;
        if (clock_now_ns() > give_up_ns)
            return log_failure(-ENODATA,
                               "%s never called MPI_Init where whylat could see it; --mpi needs a "
                               "program that is linked to MPI dynamically",
                               program_of(collector));
        error = node_listen(&collector->node, NAP_NS);
    }
    return error ? log_failure(error, "cannot listen for ranks: %s", strerror(-error)) : 0;
}

static void meet_newcomers(struct collector *collector, struct measurement *measurement)
{
    struct outputs_options outputs = *collector->options->outputs;

    vector_for_each (rank, &collector->node.ranks)
        if (rank->region && !rank->is_welcome)
            measurement_keep_off(measurement, rank->pid);
    if (collector->has_opened_outputs || !node_find(&collector->node, 0))
        return;
    collector->has_opened_outputs = true;
    outputs.command = NULL; /* the nodes' recordings introduce themselves */
    if (!outputs_open(&outputs, &collector->outputs))
        return;
    log_warning(
        "the job goes on; its report will be text alone, and its nodes keep their recordings");
    collector->lacks_files = true;
    memset(outputs.paths, 0, sizeof(outputs.paths));
    outputs.text_to_stderr = outputs_take_stdout(collector->options->outputs);
    outputs_open(&outputs, &collector->outputs);
}

static bool has_newcomer(const struct node *node)
{
    vector_for_each (rank, &node->ranks)
        if (rank->region && !rank->is_welcome && rank->socket >= 0)
            return true;
    return false;
}

static void say_where_recordings_are(const struct collector *collector)
{
    const char *path = collector->recording.path;

    log_info("each node keeps its recording; 'whylat report %.*swhylat-%08" PRIx64
             "-*.wlr' joins them",
             (int)(basename(path) - path), path, collector->node.job >> 32);
}

static int follow(struct collector *collector, struct measurement *measurement)
{
    struct node *node = &collector->node;
    int error = 0;

    while (!error && node_count(node).running && !stop_signal_received()) {
        uint64_t now_ns = clock_now_ns();
        uint64_t due_ns = pacing_due_ns(measurement_pacing(measurement));

        if (now_ns >= due_ns || has_newcomer(node)) {
            meet_newcomers(collector, measurement);
            error = measurement_round(measurement);
        } else if ((error = node_listen(node, due_ns - now_ns))) {
            failure_log_now(error, "cannot listen for ranks: %s", strerror(-error));
        }
    }
    return error ?: measurement_end(measurement, true);
}

static int measure(struct collector *collector)
{
    const struct trace_options *trace = collector->options->trace;
    const struct feed *feed = &collector->recording.feed;
    struct measurement *measurement = NULL;
    struct failure failure = {0};
    struct measurement_options options = {
        .feed = feed,
        .failure = &failure,
        .sources.mpi = {&collector->node, trace->threshold_ns},
        .series = {.threshold_ns = 1, .raise_after_ns = NS_PER_SECOND / 2, .max_series = 512},
        .tracing = TRACING_IF_POSSIBLE,
        .tracer = trace->tracer,
        .pacing = {SHORTEST_PAUSE_NS, CALM_PAUSE_NS, SHARING_PAUSE_NS},
    };

    options.tracer.max_threads = MAX_THREADS;
    options.tracer.min_poll_ns = SHORTEST_POLL_NS;
    int error = measurement_open(&options, &measurement);

    error = error ?: measurement_begin(measurement);
    if (!error && !measurement_attached_ns(measurement))
        error = feed_note(feed, PARTICIPANT_LOCAL,
                          "with privilege, whylat would also name what made each rank late: the "
                          "task, interrupt, fault, wait or function");
    error = error ?: follow(collector, measurement);
    failure_log(&failure);
    measurement_close(measurement);
    return error;
}

static int merge_file(struct job_merge *merge, int file)
{
    struct recording *recording = NULL;
    int error = recording_open_fd(file, "a node's recording",
                                  &(struct recording_options){.salvage = true}, &recording);

    error = error ?: job_merge_add(merge, recording);
    recording_close(recording);
    return error;
}

static enum mpi_outcome report(struct collector *collector)
{
    int outcome = outputs_finish(collector->outputs);

    fflush(stdout);
    return outcome < 0 || collector->lacks_files ? MPI_REPORT_FAILED
           : outcome                             ? MPI_REPORT_OVER_BUDGET
                                                 : MPI_REPORT_MADE;
}

/* Rank 0 passes on the recording of every node, this one's too. */
static void join_nodes(struct collector *collector, struct node_rank *rank)
{
    struct job_merge merge = {.feed = collector->outputs ? outputs_feed(collector->outputs) : NULL};
    struct mpi_message message = {0};
    int error = merge.feed ? 0 : -EINVAL;
    int file = -1;

    while (mpi_link_receive(rank->socket, PATIENCE_S, &message, &file) && file >= 0) {
        error = error ?: merge_file(&merge, file);
        close(file);
    }
    if (message.type == MPI_SAYS_REPORT)
        node_answer(rank, error || !merge.nodes.count ? MPI_REPORT_FAILED : report(collector), -1);
    job_merge_free(&merge);
}

/* Returns whether the job's report has been made. */
static bool hand_over(struct collector *collector)
{
    struct node_rank *rank_0 = node_find(&collector->node, 0);
    struct node_rank *carrier = rank_0 ?: node_first(&collector->node);
    struct mpi_message message;

    vector_for_each (rank, &collector->node.ranks)
        if (rank->has_finished)
            node_answer(rank, 0, rank == carrier ? collector->recording.reader : -1);
    if (rank_0 && rank_0->socket >= 0)
        join_nodes(collector, rank_0);
    if (carrier->socket < 0 ||
        !mpi_link_receive(carrier->socket, PATIENCE_S, &message, &(int){0}) ||
        message.type != MPI_SAYS_DISCARD)
        return false;
    unlink(collector->recording.path);
    node_answer(carrier, 0, -1);
    return true;
}

/* A job on one node needs no MPI to be joined. */
static void report_alone(struct collector *collector)
{
    struct job_merge merge = {.feed = outputs_feed(collector->outputs)};

    if (!merge_file(&merge, collector->recording.reader))
        report(collector);
    job_merge_free(&merge);
}

static void conclude(struct collector *collector)
{
    const struct node_counts counts = node_count(&collector->node);

    if (counts.finished == counts.joined && hand_over(collector))
        return;
    if (counts.finished < counts.joined && counts.joined == collector->node.rank_count &&
        collector->outputs)
        report_alone(collector);
    if (node_find(&collector->node, 0))
        say_where_recordings_are(collector);
}

int job_collect(const struct job_collector_options *options)
{
    struct collector collector = {options, .node = {options->listener, .uid = options->rank_uid}};

    /* The launcher may have gone, and its pipes with it. */
    signal(SIGPIPE, SIG_IGN);
    /* Open MPI gives each rank a terminal, even where its own output goes to a file. */
    setenv("NO_COLOR", "1", 1);
    stop_signal_install();
    int error = await_first_rank(&collector);

    error = error
                ?: node_recording_open(&collector.recording, &collector.node,
                                       options->outputs->paths[OUTPUT_RECORDING],
                                       program_of(&collector));
    if (!error) {
        error = measure(&collector);
        error = node_recording_finish(&collector.recording) ?: error;
        if (collector.recording.reader >= 0)
            conclude(&collector);
    }
    outputs_free(collector.outputs);
    node_recording_free(&collector.recording);
    node_close(&collector.node);
    return error;
}
