/* The lines of `watch`. A reader that is stuck or a disk that is full costs lines, and no more. */
#pragma once

#include "base/rate_limit.h"
#include "output/json/incident.h"
#include "output/prometheus/metrics.h"
#include "store/output_file.h"

struct incident_log {
    struct metrics *metrics;
    struct incident_totals totals;
    struct rate_limit limit;
    uint64_t suppressed_at_last_line;
    int error; /* of a write that should have worked */
    struct output_file json;
    struct line_target {
        int fd; /* -1 for none */
        bool is_failing;
        bool is_mid_line;
        bool is_pipe;
    } text_lines, json_lines;
};

/* Text goes to stdout, unless `json_path` is "-". A JSON file is added to. Logs its failures. */
int incident_log_open(struct incident_log *log, const char *json_path, uint64_t lines_per_second,
                      struct metrics *metrics);
/* Adds to the totals. `fresh` is the part of an incident that no earlier one had. */
void incident_log_count(struct incident_log *log, const struct outlier *fresh, bool is_update);
void incident_log_count_loss(struct incident_log *log, enum loss_reason reason, uint64_t count);
void incident_log_add(struct incident_log *log, const char *series, const struct outlier *outlier,
                      const struct workload *workload, const struct report *hosts);
void incident_log_summarise(struct incident_log *log);
/* As with "watch | head". A socket, such as the journal's, may come back. */
bool incident_log_reader_has_gone(const struct incident_log *log);
/* Fails, with a message, if lines were lost to anything but a slow or departed reader. */
int incident_log_close(struct incident_log *log);
