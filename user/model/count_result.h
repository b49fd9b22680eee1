/* The result of `count`, and its way through the rows and facts of an event stream. */
#pragma once

#include "model/overcount.h"
#include "model/report.h"
#include "model/task_counts.h"

#define FACT_COUNT_INEXACT "count.inexact"   /* why; absent if the counts are exact */
#define FACT_COUNT_NO_PMU "count.no_pmu"     /* why; absent if instructions were counted */
#define FACT_COUNT_UNSEEN "count.unseen"     /* the traps that this kernel does not expose */
#define FACT_COUNT_COMMAND "count.command"   /* present if it counted a command from start to end */
#define FACT_COUNT_COMPLETE "count.complete" /* sent last */

/* What was measured and how it is shown. A replay needs these to read as the live run did. */
struct count_view {
    uint64_t limit; /* lines of a table; 0 for all */
    enum count_order order;
    bool timed;
    bool per_process; /* break each process down */
    bool without_syscalls;
};

enum check_verdict {
    CHECK_AGREES,
    CHECK_DIFFERS,
    CHECK_UNTRACEABLE,
};

/* One row and CPU of /proc/interrupts, which grew by `low` to `high` while counting was on. */
struct interrupt_check {
    const char *row;
    const char *description;
    const char *why_untraceable; /* NULL for a row that is traced */
    uint64_t traced;
    uint64_t low;
    uint64_t high;
    int cpu; /* -1 for a row with one figure for the host */
};

struct calibration {
    struct overcount overcount;
    struct overcount_trial check; /* a further trial, not used in solving */
    bool measured;                /* otherwise assumed, or given by the user */
};

struct count_result {
    struct count_view view;
    struct calibration calibration;
    struct task_counts whole;
    VECTOR(struct task_counts) intervals;
    VECTOR(struct interrupt_check) checks;
    const char *headline;
    const char *inexact; /* NULL if exact */
    const char *no_pmu;  /* NULL if instructions and cycles were counted */
    const char *unseen;
    bool has_counts; /* false for a calibration alone */
    bool verified;
};

enum check_verdict interrupt_check_verdict(const struct interrupt_check *check);

int count_send_view(const struct feed *feed, const struct count_view *view);
int count_send_calibration(const struct feed *feed, const struct calibration *calibration);
int count_send_task_counts(const struct feed *feed, const struct task_counts *task_counts,
                           bool is_interval);
int count_send_check(const struct feed *feed, const struct interrupt_check *check);

/* Sorted, and with the report's strings. Trusts nothing in the rows. Free it even on failure. */
int count_result_read(const struct report *report, struct count_result *result);
void count_result_free(struct count_result *result);
