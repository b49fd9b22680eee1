/* The tracer's circular logs and its boards, mapped. Reading them costs the kernel nothing. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "span_record.h"

struct spans_bpf;

struct cpu_logs {
    unsigned cpu_count;
    const struct cpu_board *boards; /* NULL if every log is off */
    const char *entries[LOG_COUNT];
    uint32_t sizes[LOG_COUNT];
};

/* Before loading: sizes the logs that `sources` need, to about this much memory in all. */
void cpu_logs_plan(struct cpu_logs *logs, struct spans_bpf *skeleton, unsigned sources,
                   size_t bytes);
int cpu_logs_map(struct cpu_logs *logs, const struct spans_bpf *skeleton);
void cpu_logs_close(struct cpu_logs *logs);

/* Entries have numbers that count up on each CPU. This is the next one. */
uint64_t cpu_log_head(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu);
/* The kernel may overwrite it at any time: copy what is needed, and then ask if it is intact. */
const void *cpu_log_entry(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu,
                          uint64_t number);
bool cpu_log_is_intact(const struct cpu_logs *logs, enum cpu_log log, unsigned cpu,
                       uint64_t number);

/*
 * Visits a copy of each sleep_record that ended from `from_ns` on, the latest of a CPU first, until
 * `visit` returns other than 0. Returns a negative errno from it, or 0. `horizon_ns`, if given,
 * gets the instant before which some entries may have been overwritten.
 */
int cpu_logs_each(const struct cpu_logs *logs, enum cpu_log log, uint64_t from_ns,
                  int (*visit)(void *context, const struct sleep_record *entry), void *context,
                  uint64_t *horizon_ns);
