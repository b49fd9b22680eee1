/* The reader's end of each CPU's struct syscall_queue. */
#pragma once

#include <linux/types.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpu_mask.h"
#include "bpfload/mapped_array.h"
#include "span_record.h"

struct spans_bpf;

struct syscall_cursor {
    uint64_t taken;
    uint64_t head; /* when the drain began */
};

struct syscall_queues {
    unsigned cpu_count;
    uint32_t size; /* entries in each; 0 if there are no queues */
    size_t entry_bytes;
    struct mapped_array fronts;
    const struct record_head *entries;
    struct syscall_cursor *cursors;
};

typedef int syscall_taker(void *context, const struct record_head *syscall);

/* Before loading: gives each of `cpus` a queue of at most that many bytes. */
void syscall_queues_plan(struct syscall_queues *queues, struct spans_bpf *skeleton,
                         const struct cpu_mask *cpus, size_t bytes);
int syscall_queues_open(struct syscall_queues *queues, const struct spans_bpf *skeleton,
                        const struct mapped_array *fronts, const struct cpu_mask *cpus);
void syscall_queues_close(struct syscall_queues *queues);

/* Begins a drain. Returns the length of the longest queue. */
size_t syscall_queues_look(struct syscall_queues *queues);
/* Takes a CPU's syscalls that ended by `end_ns`. Returns 0, or the first error of `take`. */
int syscall_queues_take(struct syscall_queues *queues, unsigned cpu, uint64_t end_ns,
                        syscall_taker *take, void *context);
/* Ends a drain: takes the rest of what was there at its start, and gives the room back. */
int syscall_queues_empty(struct syscall_queues *queues, syscall_taker *take, void *context);
