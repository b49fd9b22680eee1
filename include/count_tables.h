/* The tables that bpf/count fills and user/sources/counters reads. The includer declares __u32 and
 * kin. */
#pragma once

#define COUNT_NAME_SIZE 48
#define COUNT_MAX_CPUS 8192

enum count_scope {
    COUNT_SCOPE_FAMILY, /* chosen processes and whatever they start */
    COUNT_SCOPE_CGROUP,
    COUNT_SCOPE_CPUS,
    COUNT_SCOPE_ALL,
};

/* Each group says what a key's `id` and `tag` mean. */
enum count_group {
    COUNT_VECTOR,  /* id: enum count_vector */
    COUNT_LINE,    /* id: the IRQ number; tag: a key of the labels table */
    COUNT_ARM_IPI, /* tag: a key of the labels table */
    COUNT_NMI,
    COUNT_SOFTIRQ, /* id: the kernel's number */
    COUNT_SYSCALL, /* id: the number; tag: 1 for the 32-bit table */
    COUNT_FAULT,
    COUNT_SWITCH, /* id: enum count_switch */
    COUNT_TRAP,   /* id: the signal, or 0 for a vsyscall; tag: its si_code */
    COUNT_METER,  /* id: enum count_meter */
};

#define COUNT_ID_LIMIT 0xffffff

/* The x86 interrupts that have a tracepoint of their own, with their row of /proc/interrupts. */
#define COUNT_VECTORS(X)                                                                           \
    X(local_timer, TIMER, "LOC")                                                                   \
    X(reschedule, IPI, "RES")                                                                      \
    X(call_function, IPI, "CAL")                                                                   \
    X(call_function_single, IPI, "CAL")                                                            \
    X(irq_work, IPI, "IWI")                                                                        \
    X(x86_platform_ipi, IPI, "PLT")                                                                \
    X(spurious_apic, IRQ, "SPU")                                                                   \
    X(error_apic, IRQ, "ERR")                                                                      \
    X(thermal_apic, IRQ, "TRM")                                                                    \
    X(threshold_apic, IRQ, "THR")                                                                  \
    X(deferred_error_apic, IRQ, "DFR")

#define COUNT_VECTOR_ID(name, kind, row) VECTOR_##name,

enum count_vector {
    COUNT_VECTORS(COUNT_VECTOR_ID) COUNT_VECTOR_COUNT
};

enum count_switch {
    COUNT_VOLUNTARY,
    COUNT_INVOLUNTARY,
};

enum count_meter {
    COUNT_CPU_NS,
    COUNT_INSTRUCTIONS,
    COUNT_CYCLES,
    COUNT_METERS
};

struct count_key {
    __u32 owner; /* a thread's serial number; in the per-CPU table, the CPU */
    __u32 what;  /* group << 24 | id */
    __u32 tag;
};

struct count_value {
    __u64 count;
    __u64 user; /* those that came in user mode */
    __u64 ns;
};

#define COUNT_OWED_SLOTS 8

/*
 * What the running thread's syscalls of one number have yet to add to the table of counts. Each
 * CPU's state begins with COUNT_OWED_SLOTS of them.
 */
struct count_owed {
    struct count_key key;
    __u32 version; /* odd while it moves to the table */
    __u64 count;
    __u64 ns;
};

/* Who a serial number stands for. It outlives the thread, until user space has read it. */
struct count_identity {
    __u64 process; /* the same for all threads of a process, and never reused */
    __u64 cgroup_id;
    __u32 pid; /* both in the caller's pid namespace; 0 outside it */
    __u32 tid;
    __u32 exec_count; /* rises with each exec */
    __u16 is_leader;
    __u16 is_dead;
    char comm[16];
    char leader_comm[16];
};

struct count_label {
    char text[COUNT_NAME_SIZE];
};

enum count_histogram {
    COUNT_HISTOGRAM_TIMER,
    COUNT_HISTOGRAM_IRQ,
    COUNT_HISTOGRAM_IPI,
    COUNT_HISTOGRAM_NMI,
    COUNT_HISTOGRAM_SOFTIRQ,
    COUNT_HISTOGRAM_PREEMPT,
    COUNT_HISTOGRAMS
};

/* Bucket N holds durations of at most 2^N us; the last one holds the rest. */
#define COUNT_BUCKETS 22

struct count_durations {
    __u64 buckets[COUNT_BUCKETS];
    __u64 sum_ns;
};

struct count_status {
    __u64 dropped_events;   /* a table of counts was full */
    __u64 dropped_threads;  /* a table of threads was full */
    __u64 lost_marks;       /* for want of memory; the understudy then counts a syscall again */
    __u64 rescued_syscalls; /* counted by the understudy */
    __u64 software_events;  /* overflows of software perf events that reached a program */
    __u64 unreadable_meters;
    __u64 deaths;
};
