#include "commands/watch/incident_log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "host/small_file.h"

static bool is_pipe(int fd)
{
    struct stat status;

    return !fstat(fd, &status) && S_ISFIFO(status.st_mode);
}

int incident_log_open(struct incident_log *log, const char *json_path, uint64_t lines_per_second,
                      struct metrics *metrics)
{
    *log = (struct incident_log){
        .metrics = metrics,
        .limit = {.period_ns = NS_PER_SECOND, .allowance = lines_per_second},
        .text_lines.fd = output_path_is_stdout(json_path) ? -1 : STDOUT_FILENO,
        .json_lines.fd = -1};
    metrics_add(metrics, METRIC_LINES_SUPPRESSED, NO_LABELS, 0);
    metrics_add(metrics, METRIC_FAILURES, LABELS("line"), 0);
    const struct output_file_options file = {.pattern = json_path, .appends = true};
    int error = json_path ? output_file_open(&log->json, &file) : 0;

    if (log->json.stream)
        log->json_lines.fd = fileno(log->json.stream);
    log->text_lines.is_pipe = is_pipe(log->text_lines.fd);
    log->json_lines.is_pipe = is_pipe(log->json_lines.fd);
    return error;
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static int write_unblocked(struct line_target *target, const char *text, size_t length)
{
    while (length) {
        if (poll(&(struct pollfd){target->fd, POLLOUT, 0}, 1, 0) == 0)
            return -EAGAIN;
        ssize_t written = TEMP_FAILURE_RETRY(write(target->fd, text, MIN(length, PIPE_BUF)));
        if (written <= 0)
            return written ? -errno : -EIO;
        target->is_mid_line = text[written - 1] != '\n';
        text += written;
        length -= (size_t)written;
    }
    return 0;
}

/* A NULL incident stands for the summary. */
static void write_line(struct incident_log *log, struct line_target *target,
                       const struct incident *incident)
{
    bool as_json = target == &log->json_lines;
    char *text = NULL;
    size_t length = 0;
    FILE *line = target->fd >= 0 ? open_memstream(&text, &length) : NULL;

    if (!line)
        return;
    if (target->is_mid_line)
        fputc('\n', line);
    if (!incident)
        (as_json ? incident_write_summary_json : incident_write_summary_text)(line, &log->totals);
    else if (as_json)
        incident_write_json(line, incident, &log->totals);
    else
        incident_write_text(line, incident, log->totals.suppressed - log->suppressed_at_last_line);
    int error = fclose(line) ? -ENOMEM : write_unblocked(target, text, length);
    free(text);
    if (error == -EPIPE && target->is_pipe)
        return;
    /* Where stderr is the same stuck pipe, a warning would block. */
    bool can_warn = poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0;
    if (error && !target->is_failing && can_warn)
        log_warning("cannot write to %s (%s); incidents are left out until that works again",
                    as_json ? log->json.path : "standard output",
                    error == -EAGAIN ? "its reader is behind" : strerror(-error));
    if (error) {
        metrics_add(log->metrics, METRIC_FAILURES, LABELS("line"), 1);
        incident_log_count_loss(log, LOSS_OUTPUT, 1);
    }
    if (error && error != -EAGAIN)
        log->error = error;
    target->is_failing = error;
}

void incident_log_count(struct incident_log *log, const struct outlier *fresh, bool is_update)
{
    log->totals.incidents += !is_update;
    log->totals.excess_ns += fresh->excess_ns;
    log->totals.worst_ns = MAX(log->totals.worst_ns, fresh->duration_ns);
}

void incident_log_count_loss(struct incident_log *log, enum loss_reason reason, uint64_t count)
{
    losses_add(&log->totals.losses, reason, count);
    metrics_add(log->metrics, METRIC_EVENTS_LOST, NO_LABELS, count);
    metrics_add(log->metrics, METRIC_LOSSES,
                LABELS(loss_reason_key(reason < LOSS_REASON_COUNT ? reason : LOSS_UNSPECIFIED)),
                count);
    if (reason == LOSS_SHED)
        metrics_add(log->metrics, METRIC_SPANS_SHED, NO_LABELS, count);
}

void incident_log_add(struct incident_log *log, const char *series, const struct outlier *outlier,
                      const struct workload *workload, const struct report *hosts)
{
    char comm[32];

    if (!rate_limit_admits(&log->limit, clock_now_ns(), outlier->duration_ns)) {
        log->totals.suppressed++;
        metrics_add(log->metrics, METRIC_LINES_SUPPRESSED, NO_LABELS, 1);
        return;
    }
    small_file_text(comm, sizeof(comm), "/proc/%u/comm", outlier->tid);
    const struct incident incident = {series,  comm,  workload,
                                      outlier, hosts, timestamp_of(outlier->start_ns)};
    write_line(log, &log->text_lines, &incident);
    write_line(log, &log->json_lines, &incident);
    log->json.begun = true;
    log->suppressed_at_last_line = log->totals.suppressed;
}

void incident_log_summarise(struct incident_log *log)
{
    write_line(log, &log->json_lines, NULL);
    write_line(log, &log->text_lines, NULL);
    log->json.begun = true;
}

static bool reader_has_gone(const struct line_target *target)
{
    return target->is_pipe && poll(&(struct pollfd){target->fd, 0, 0}, 1, 0) > 0;
}

bool incident_log_reader_has_gone(const struct incident_log *log)
{
    return reader_has_gone(&log->text_lines) || reader_has_gone(&log->json_lines);
}

int incident_log_close(struct incident_log *log)
{
    output_file_close(&log->json);
    if (!log->error)
        return 0;
    return log_failure(log->error, "%s lines of output were lost: %s",
                       format_count(log->totals.losses.counts[LOSS_OUTPUT]).text,
                       strerror(-log->error));
}
