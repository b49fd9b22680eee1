/*
 * The Prometheus metrics of `watch`; docs/watch.md lists them. Any thread may call these. Label
 * values are outside text, so each metric holds a bounded number of rows: what finds no room goes
 * to "(other)", and a full metric drops the rows that have not moved for a minute.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "model/durations.h"
#include "output/prometheus/scrapers.h"

#define METRIC_LABELS 6

enum metric {
    METRIC_INCIDENTS,
    METRIC_LOST_TIME,
    METRIC_LATENCY,
    METRIC_THRESHOLD,
    METRIC_INTERRUPTION_TIME,
    METRIC_INTERRUPTS,
    METRIC_INTERRUPT_TIME,
    METRIC_SOFTIRQS,
    METRIC_FAULTS,
    METRIC_SWITCHES,
    METRIC_SYSCALLS,
    METRIC_WORKLOAD_INCIDENTS,
    METRIC_WORKLOAD_LOST_TIME,
    METRIC_WORKLOAD_EVENTS,
    METRIC_TARGET_UP,
    METRIC_PROBE_FAILURES,
    METRIC_SPANS,
    METRIC_EVENTS_LOST,
    METRIC_LOSSES,
    METRIC_SPANS_SHED,
    METRIC_COUNTS_LOST,
    METRIC_LINES_SUPPRESSED,
    METRIC_LABEL_OVERFLOWS,
    METRIC_RECORDINGS,
    METRIC_FAILURES,
    METRIC_LAST_ROUND,
    METRIC_BUILD,
    METRIC_BPF_TIME,
    METRIC_CPU_TIME,
    METRIC_MEMORY,
    METRIC_START_TIME,
    METRIC_COUNT
};

/* In the order of the metric's label names. */
struct labels {
    const char *values[METRIC_LABELS];
};

#define LABELS(...) (&(struct labels){{__VA_ARGS__}})
#define NO_LABELS LABELS(NULL)

struct metrics;

struct metrics *metrics_new(size_t rows_per_metric);
void metrics_free(struct metrics *metrics);

/* Times are given in nanoseconds. Adding 0 makes a row exist, so that its first rise shows at once.
 */
void metrics_add(struct metrics *metrics, enum metric metric, const struct labels *labels,
                 uint64_t amount);
void metrics_set(struct metrics *metrics, enum metric metric, const struct labels *labels,
                 uint64_t value);
/* Adds to a histogram what `now` has gained over `before`. */
void metrics_observe(struct metrics *metrics, enum metric metric, const struct labels *labels,
                     const struct durations *before, const struct durations *now);
/* Lets rows age. Call it about once a second. */
void metrics_tick(struct metrics *metrics, uint64_t now_ns);

/*
 * Prometheus's text format. Give it a stream that cannot block. A new counter or histogram reads 0
 * until every scraper has had it.
 */
void metrics_write(struct metrics *metrics, const struct scrape *scrape, FILE *out);
