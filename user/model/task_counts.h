/* Tallies per process and per thread, over a stretch of time. Zeroed means empty. */
#pragma once

#include "base/map.h"
#include "model/tally.h"

#define CENSUS_IDLE 0 /* the process id of the idle tasks */

/* Pids get reused, so processes and threads have ids of their own. */
struct census_task {
    uint64_t process_id;
    uint64_t thread_id; /* 0 keeps no tally for the thread */
    uint64_t comm_rank; /* of the names given for a process, the last of the highest rank holds */
    const char *comm;
    const char *thread_comm;
    uint32_t pid; /* 0 outside the caller's pid namespace */
    uint32_t tid;
};

struct census_thread {
    struct census_task task;
    struct tally tally;
};

struct census_process {
    struct census_task task;
    struct tally tally;
    VECTOR(struct census_thread) threads;
};

struct census {
    uint64_t start_ns;
    uint64_t end_ns;
    struct tally total;
    VECTOR(struct census_process) processes;
    struct map places; /* of processes and threads in their vectors */
};

enum census_order {
    BY_INTERRUPTS,
    BY_SOFTIRQS,
    BY_SYSCALLS,
    BY_FAULTS,
    BY_SWITCHES,
    BY_CPU,
    CENSUS_ORDER_COUNT
};

/* By enum census_order, and then NULL. */
extern const char *const census_order_names[];

int census_add(struct census *census, const struct census_task *task,
               const struct tally_entry *entry);
/* Sorts processes, threads and entries, largest first. Nothing may be added afterwards. */
void census_sort(struct census *census, enum census_order order);
/* Empties the census, which stays usable. */
void census_free(struct census *census);
