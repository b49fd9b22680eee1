/* The kernel types that only the counting programs read. */
#pragma once

#include "iterators.h"
#include "task.h"

#define IRQF_PERCPU 0x400

struct irqaction___counted {
    struct irqaction___counted *next;
    unsigned int flags;
    const char *name;
} KERNEL_TYPE;

struct task_struct___counted {
    __u64 self_exec_id;
    int pagefault_disabled;
} KERNEL_TYPE;

/* Either shows that a hash table's lock is safe to take in an NMI. */
struct bpf_htab {
    void *map_locked;
} KERNEL_TYPE;

struct bpf_res_spin_lock {
    __u32 val;
} KERNEL_TYPE;

/* The start of siginfo, and a reading of a perf event. Both layouts are ABI. */
struct siginfo_head {
    int signal;
    int error;
    int code;
};

struct bpf_perf_event_value {
    __u64 counter;
    __u64 enabled;
    __u64 running;
};
