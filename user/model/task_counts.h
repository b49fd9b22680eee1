/* Tallies per process and per thread, over a stretch of time. Zeroed means empty. */
#pragma once

#include "base/map.h"
#include "model/tally.h"

#define IDLE_PROCESS_ID 0 /* the process id of the idle tasks */

/* Pids get reused, so processes and threads have ids of their own. */
struct counted_task {
    uint64_t process_id;
    uint64_t thread_id; /* 0 keeps no tally for the thread */
    uint64_t comm_rank; /* of the names given for a process, the last of the highest rank holds */
    uint64_t cgroup_id; /* of version 2, at its start, last exec or end */
    const char *comm;
    const char *thread_comm;
    uint32_t pid; /* 0 outside the caller's pid namespace */
    uint32_t tid;
    bool has_ended;
};

struct thread_counts {
    struct counted_task task;
    struct tally tally;
};

struct process_counts {
    struct counted_task task;
    struct tally tally;
    VECTOR(struct thread_counts) threads;
};

struct task_counts {
    uint64_t start_ns;
    uint64_t end_ns;
    struct tally total;
    VECTOR(struct process_counts) processes;
    struct map places; /* of processes and threads in their vectors */
};

enum count_order {
    BY_INTERRUPTS,
    BY_SOFTIRQS,
    BY_SYSCALLS,
    BY_FAULTS,
    BY_SWITCHES,
    BY_CPU,
    COUNT_ORDER_COUNT
};

/* By enum count_order, and then NULL. */
extern const char *const count_order_names[];

int task_counts_add(struct task_counts *task_counts, const struct counted_task *task,
                    const struct tally_entry *entry);
/* Sorts processes, threads and entries, largest first. Nothing may be added afterwards. */
void task_counts_sort(struct task_counts *task_counts, enum count_order order);
/* Empties the counts, which stay usable. */
void task_counts_free(struct task_counts *task_counts);
