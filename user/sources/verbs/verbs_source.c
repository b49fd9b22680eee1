/*
 * Times a command's RDMA work requests. libwhylat-verbs.so, loaded into each of its processes,
 * hands in a region when the process opens a device.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "host/live_thread.h"
#include "host/preload.h"
#include "sources/marks/mark_socket.h"
#include "sources/source.h"
#include "sources/verbs/verbs_reader.h"
#include "verbs_layout.h"

#define MAX_SHARED_BYTES (4ULL << 30)

struct verbs_process {
    struct verbs_reader *reader;
    pid_t pid;
};

struct verbs {
    struct verbs_session session;
    struct mark_socket inbox;
    VECTOR(struct verbs_process) processes;
    size_t found;
    unsigned fill_percent;
    char *preload;
    char invitation[96];
};

static void close_verbs(void *source)
{
    struct verbs *verbs = source;

    mark_socket_close(&verbs->inbox);
    vector_for_each (process, &verbs->processes)
        verbs_reader_close(process->reader);
    vector_free(&verbs->processes);
    rdma_ports_free(&verbs->session.ports);
    free(verbs->preload);
    free(verbs);
}

static int open_verbs(const struct source_context *context, void **source)
{
    struct verbs *made = calloc(1, sizeof(*made));
    struct whylat_invitation invitation = {0};

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->session = (struct verbs_session){
        .table = context->table, .start_ns = clock_now_ns(), .free_bytes = MAX_SHARED_BYTES};
    int error =
        mark_socket_open(&made->inbox, &invitation) ?: rdma_ports_read("", &made->session.ports);

    if (error)
        log_error("cannot prepare for the command's work requests: %s", strerror(-error));
    error = error ?: preload_variable("verbs", &made->preload);
    if (error) {
        close_verbs(made);
        return error;
    }
    snprintf(made->invitation, sizeof(made->invitation), VERBS_VARIABLE "=%lx:%lx:%lx",
             invitation.address, invitation.secret,
             series_table_options(context->table)->threshold_ns);
    *source = made;
    return 0;
}

static void variables(void *source, char *list[CHILD_VARIABLES])
{
    struct verbs *verbs = source;

    list[0] = verbs->invitation;
    list[1] = verbs->preload;
}

static int add_region(void *context, pid_t pid, int file)
{
    struct verbs *verbs = context;
    struct verbs_process process = {.pid = pid};

    if (vector_reserve(&verbs->processes, verbs->processes.count + 1))
        return -ENOMEM;
    verbs->found++;
    if (verbs_reader_open(&verbs->session, file, pid, &process.reader))
        series_table_note_lost(verbs->session.table, LOSS_PROCESSES, 1);
    else
        verbs->processes.items[verbs->processes.count++] = process;
    return 0;
}

/* A zombie still takes signals. A look at /proc is too slow for every round. */
static bool has_ended(pid_t pid, bool is_last)
{
    return is_last ? live_thread_has_exited(live_thread_of(pid)) : kill(pid, 0) && errno == ESRCH;
}

static int read_verbs(void *source, bool is_last)
{
    struct verbs *verbs = source;
    size_t kept = 0;
    int error = mark_socket_collect(&verbs->inbox, add_region, verbs);

    series_table_note_lost(verbs->session.table, LOSS_PROCESSES, verbs->inbox.missed);
    verbs->inbox.missed = 0;
    verbs->fill_percent = 0;
    vector_for_each (process, &verbs->processes) {
        enum verbs_read when = is_last ? VERBS_READ_LAST : VERBS_READ_ON;

        if (has_ended(process->pid, is_last))
            when = VERBS_READ_ENDED;
        int fill = error ?: verbs_reader_read(process->reader, when);

        error = MIN(fill, 0);
        verbs->fill_percent = MAX(verbs->fill_percent, (unsigned)MAX(fill, 0));
        if (when == VERBS_READ_ON)
            verbs->processes.items[kept++] = *process;
        else
            verbs_reader_close(process->reader);
    }
    verbs->processes.count = kept;
    return error;
}

static unsigned fill_percent(const void *source)
{
    return ((const struct verbs *)source)->fill_percent;
}

static void explain_silence(const void *source, const char *target)
{
    const struct verbs *verbs = source;

    if (verbs->session.is_bypassed)
        log_error("%s bypasses verbs: it writes to the NIC's queues by itself. For UCX, set "
                  "UCX_TLS=rc_verbs,ud_verbs; or time its calls with --function",
                  target);
    else if (verbs->session.untimed_count)
        log_error("none of the %lu work requests of %s could be timed: it asked for no "
                  "completion, took completions past libibverbs, or forked after its set-up",
                  verbs->session.untimed_count, target);
    else if (verbs->session.pair_count)
        log_error("%s made queue pairs, but posted no send, read, write or atomic through "
                  "libibverbs. If it only answers, trace the other end. If it bypasses verbs, "
                  "time its calls with --function",
                  target);
    else if (verbs->found)
        log_error("%s opened an RDMA device, but made no queue pair through libibverbs. It used "
                  "another transport, or it bypasses verbs",
                  target);
    else
        log_error("%s opened no RDMA device through a shared libibverbs. If it does use one, it is "
                  "static "
                  "or setuid, or it clears LD_PRELOAD, and cannot be timed this way",
                  target);
}

static bool is_wanted(const struct source_requests *requests)
{
    return requests->verbs;
}

const struct source_ops verbs_source = {
    .name = "verbs",
    .is_wanted = is_wanted,
    .open = open_verbs,
    .close = close_verbs,
    .read = read_verbs,
    .variables = variables,
    .fill_percent = fill_percent,
    .explain_silence = explain_silence,
};
