/* Counts, per thread and in the kernel, every way out of user mode. Failures are logged. */
#pragma once

#include <sys/types.h>

#include "base/cpu_mask.h"
#include "model/durations.h"
#include "model/kind.h"
#include "model/task_counts.h"

enum counter_scope {
    COUNTER_FAMILY, /* the processes added, and whatever they start */
    COUNTER_CGROUP,
    COUNTER_CPUS,
    COUNTER_HOST,
};

struct counter_options {
    enum counter_scope scope;
    const char *cgroup;
    struct cpu_mask cpus;
    size_t table_size; /* pairs of a thread and an event; 0: chosen from the number of CPUs */
    bool syscalls;     /* their hooks slow every syscall of the host */
    bool timing;
    bool histograms; /* of the durations of interrupts and preemptions; needs `timing` */
    bool meters;     /* CPU time and, with a PMU, user instructions and cycles */
    bool per_cpu;    /* also count all interrupts of the host by CPU */
};

/* What keeps the counts from being exact. */
struct counter_losses {
    uint64_t dropped_events; /* a table was full */
    uint64_t dropped_threads;
    uint64_t skipped; /* the kernel did not run a program that counts */
    uint64_t untimed; /* or one that ends an event */
    uint64_t unreadable_meters;
    bool cpus_changed; /* and faults or instructions were counted by CPU */
};

/* Interrupts of one CPU that belong to one row of /proc/interrupts. */
struct counter_row {
    const char *row; /* "LOC", "24"; for an IPI of arm64, the row's description */
    uint64_t count;
    int cpu;
};

/* The task's text is raw, and valid during the call. The entry's name lasts as the counter does. */
typedef int counter_visitor(void *context, const struct counted_task *task,
                            const struct tally_entry *entry);

struct counter_session;

int counter_open(const struct counter_options *options, struct counter_session **opened);
void counter_close(struct counter_session *counter);

/* All threads of a running process, or a process from its next exec on. */
int counter_add_process(struct counter_session *counter, pid_t pid);
void counter_add_at_exec(struct counter_session *counter, pid_t pid);

/* For a cgroup that was made anew; 0 while there is none. */
void counter_set_cgroup(struct counter_session *counter, uint64_t id);
/* Opens the fault events again after CPUs have come online. Not with `meters`. */
int counter_refresh_cpus(struct counter_session *counter);

void counter_set_counting(struct counter_session *counter, bool counting);
/* Sends every CPU an IPI, which brings its meters up to date and waits out a running interrupt. */
void counter_settle(struct counter_session *counter);
/* Does both. The caller's own meters start or stop at the same instruction each time. */
int counter_switch(struct counter_session *counter, bool counting);

/* Visits what each thread gained since the last call, and frees the room of those that ended. */
int counter_collect(struct counter_session *counter, counter_visitor *visit, void *context);
/* Whether so many threads have ended that a collection is due. Makes no syscall. */
bool counter_is_crowded(const struct counter_session *counter);
int counter_each_row(struct counter_session *counter,
                     int (*visit)(void *context, const struct counter_row *row), void *context);
/* Whether this kernel lets it see the interrupts of a named row, such as "LOC". */
bool counter_traces_row(const struct counter_session *counter, const char *row);
/* -ENOENT for a kind without a histogram. */
int counter_read_durations(const struct counter_session *counter, enum kind kind,
                           struct durations *durations);

/* Read them while counting. */
struct counter_losses counter_losses(const struct counter_session *counter);
/* The same at the very end, with events that were under way given time to arrive. */
struct counter_losses counter_final_losses(struct counter_session *counter);
/* Why instructions and cycles are not counted, or NULL. */
const char *counter_no_pmu(const struct counter_session *counter);
/* The ways out of user mode that this kernel does not expose. */
const char *counter_unseen(void);
