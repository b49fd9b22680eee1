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
    struct output_file json;
    struct line_target {
        int fd; /* -1 for none */
        bool is_failing;
        bool is_mid_line;
    } text_lines, json_lines;
};

/* Text goes to stdout, unless `json_path` is "-". A JSON file is added to. Logs its failures. */
int incident_log_open(struct incident_log *log, const char *json_path, uint64_t lines_per_second,
                      struct metrics *metrics);
void incident_log_add(struct incident_log *log, const char *series, const struct outlier *outlier);
void incident_log_summarise(struct incident_log *log);
void incident_log_close(struct incident_log *log);
