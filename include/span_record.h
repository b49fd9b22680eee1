/* What the span tracer's BPF programs and user space share. Include __u64 and its kin first. */
#pragma once

#define SPAN_PARTICIPANTS 4 /* that one tracer tells apart */
#define SPAN_STACK_DEPTH 48
#define SPAN_NO_STACK (-1)

enum record_type {
    RECORD_SYSCALL,    /* number: the syscall. Only a head, unless stacks are on. */
    RECORD_DEVICE_IRQ, /* number: the line; name: the handler's */
    RECORD_VECTOR,     /* number: enum vector; on arm64, name is the IPI's reason */
    RECORD_NMI,
    RECORD_SOFTIRQ,   /* number: which */
    RECORD_OCCUPANT,  /* name and task.pid: who ran; function: its work item */
    RECORD_WAIT,      /* runnable, and queued on `cpu` */
    RECORD_BLOCKED,   /* number: the syscall, or -1; task: the waker */
    RECORD_STOPPED,   /* number: the signal, or enum stop_reason; task: who did it */
    RECORD_THROTTLED, /* number: enum throttle; name and address: the cgroup and its id */
    RECORD_FAULT,     /* number: enum mapping; name: the file */
    RECORD_RECLAIM,   /* number: enum reclaim */
};

enum record_flag {
    RECORD_COMPAT = 1 << 0, /* the syscall's number is from the 32-bit table */
    RECORD_WOKEN = 1 << 1,
    RECORD_MIGRATED = 1 << 2,
    RECORD_IDLE = 1 << 3,
    RECORD_KERNEL_THREAD = 1 << 4,
    RECORD_MAJOR = 1 << 5,
    RECORD_IN_FAULT = 1 << 6,
    RECORD_TRACED = 1 << 7,  /* an occupant that is traced itself */
    RECORD_PINNED = 1 << 8,  /* an occupant that may run on one CPU only */
    RECORD_MOVABLE = 1 << 9, /* an occupant whose affinity can be set */
    RECORD_FIRST_TOUCH = 1 << 10,
    RECORD_COPY_AFTER_FORK = 1 << 11,
    RECORD_NUMA_HINT = 1 << 12,
    RECORD_WAS_ASLEEP = 1 << 13, /* a stop that cut a sleep short */
};

enum vector {
    VECTOR_LOCAL_TIMER,
    VECTOR_RESCHEDULE,
    VECTOR_CALL_FUNCTION,
    VECTOR_CALL_FUNCTION_SINGLE,
    VECTOR_IRQ_WORK,
    VECTOR_PLATFORM_IPI,
    VECTOR_SPURIOUS,
    VECTOR_APIC_ERROR,
    VECTOR_THERMAL,
    VECTOR_THRESHOLD,
    VECTOR_DEFERRED_ERROR,
    VECTOR_ARM_IPI,
    VECTOR_COUNT
};

enum stop_reason {
    STOP_PTRACE = -1,
    STOP_FREEZER = -2,
};

enum throttle {
    THROTTLE_RT_LIMIT,
    THROTTLE_QUOTA,
    THROTTLE_FAIR_SERVER, /* the time that newer kernels reserve for normal tasks */
};

enum mapping {
    MAPPING_UNKNOWN,
    MAPPING_FILE,
    MAPPING_ANONYMOUS,
    MAPPING_HEAP,
    MAPPING_STACK,
    MAPPING_COUNT
};

enum reclaim {
    RECLAIM_DIRECT,
    RECLAIM_CGROUP,
    RECLAIM_COMPACTION,
    RECLAIM_COUNT
};

/* Stands in `function` where the kernel reports a TLB flush but not the function called. */
#define FUNCTION_TLB_FLUSH 1

struct record_head {
    __u64 start_ns;
    __u64 end_ns;
    __u32 tid; /* of the traced thread, or 0 */
    __s32 number;
    __u16 cpu;
    __u16 flags;
    __u8 type;
    __u8 participant;         /* of `tid` */
    __u8 queued_participants; /* a bit for each with a thread queued on this CPU */
    __u8 unused;
};

struct record_task {
    char comm[16];
    __u32 pid;
    __u32 unused;
};

struct record_stack {
    __s32 kernel_id;
    __s32 user_id;
    __u32 pid;
    __u32 unused;
};

/* As struct waker in user/model/span.h. */
struct record_waker {
    __u64 time_ns;
    __u32 tid;
    __u32 cpu;
};

struct record {
    struct record_head head;
    __u64 function;
    __u64 address;
    char name[32];
    struct record_task task;
    struct record_stack stack;
    struct record_waker waker; /* of a sleep or a stop */
};

enum target_type {
    TARGET_THREAD,
    TARGET_PROCESS,
    TARGET_CGROUP,
    TARGET_CPU,
};

struct target_key {
    __u32 id;
    __u32 type;
};

/* Fixed before loading. */
struct span_settings {
    __u64 min_span_ns;
    __u32 pid_namespace;
    __u32 shared_ring; /* the index of the ring for CPUs without their own */
    __u32 own_pid;
    __s32 preempt_count_offset; /* from a CPU's run queue to its preempt count; 0 if unknown */
    __u8 in_root_namespace;
    __u8 skip_sleeps;
    __u8 stacks;
    __u8 unused;
};

/* Changed by user space while the programs run; `generation` makes each CPU look again. */
struct span_targets {
    __u64 shed_below_ns; /* shorter spans are counted, and not recorded */
    __u32 generation;
    __u8 has_threads;
    __u8 has_processes;
    __u8 has_cgroups;
    __u8 has_cpus;
    __u8 stopped;
    __u8 unused[7];
};

/* User space zeroes `first_ns` when it has reported a stretch. */
struct span_loss {
    __u64 count;
    __u64 first_ns;
    __u64 last_ns;
    __u64 untraced_threads; /* times that a table had no room for one; part of `count` */
    __u64 missed_switches;  /* also part of `count` */
};

/* The mailbox of the programs that user space runs by hand. */
struct span_query {
    __u64 address;
    __u64 now_ns;
};
