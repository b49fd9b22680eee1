#include "commands/watch/incident_log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/small_file.h"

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
    /* Where stderr is the same stuck pipe, a warning would block. */
    bool can_warn = poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0;
    if (error && !target->is_failing && can_warn)
        log_warning("cannot write to %s (%s); incidents are left out until that works again",
                    as_json ? log->json.path : "standard output",
                    error == -EAGAIN ? "its reader is behind" : strerror(-error));
    if (error)
        metrics_add(log->metrics, METRIC_FAILURES, LABELS("line"), 1);
    target->is_failing = error;
}

void incident_log_add(struct incident_log *log, const char *series, const struct outlier *outlier)
{
    char comm[32];

    log->totals.incidents++;
    log->totals.excess_ns += outlier->excess_ns;
    log->totals.worst_ns = MAX(log->totals.worst_ns, outlier->duration_ns);
    if (!rate_limit_admits(&log->limit, clock_now_ns(), outlier->duration_ns)) {
        log->totals.suppressed++;
        metrics_add(log->metrics, METRIC_LINES_SUPPRESSED, NO_LABELS, 1);
        return;
    }
    small_file_text(comm, sizeof(comm), "/proc/%u/comm", outlier->tid);
    const struct incident incident = {series, comm, outlier, timestamp_of(outlier->start_ns)};
    write_line(log, &log->text_lines, &incident);
    write_line(log, &log->json_lines, &incident);
    log->json.begun = true;
    log->suppressed_at_last_line = log->totals.suppressed;
}

void incident_log_summarise(struct incident_log *log)
{
    write_line(log, &log->text_lines, NULL);
    write_line(log, &log->json_lines, NULL);
    log->json.begun = true;
}

void incident_log_close(struct incident_log *log)
{
    output_file_close(&log->json);
}
