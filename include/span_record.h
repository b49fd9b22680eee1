/* What the span tracer's BPF programs and user space share. Include __u64 and its kin first. */
#pragma once

#define SPAN_PARTICIPANTS 4 /* that one tracer tells apart */
#define SPAN_STACK_DEPTH 48
#define SPAN_NO_STACK (-1)
#define SPAN_PLACE_DEPTH 24
#define SPAN_CALLS 512 /* syscall numbers that can have a class */
/* A shorter sleep gets no details, and is left out of the history. */
#define SPAN_NOTABLE_NS 20000
#define SHORTEST_STALL_NS 200000 /* that an interrupt can be evidence of */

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
    RECORD_FAULT,     /* number: enum mapping; name: the file; function: enum fault_reason */
    RECORD_RECLAIM,   /* number: enum reclaim */
    RECORD_SIGNAL,    /* a handler. number: the signal; task: the sender */
    RECORD_STALL,     /* only a head */
    RECORD_REQUEST,   /* of a disk, in the history only. name: the disk; number: bytes */
    RECORD_WAIT_CALL, /* this and the rest are a struct call_head */
    RECORD_CALL_SLEPT,
    RECORD_THREAD_GONE, /* by exit or exec. number: the syscall in progress */
};

enum record_flag {
    RECORD_COMPAT = 1 << 0, /* the syscall's number is from the 32-bit table */
    RECORD_WOKEN = 1 << 1,
    RECORD_MIGRATED = 1 << 2,
    RECORD_IDLE = 1 << 3,
    RECORD_KERNEL_THREAD = 1 << 4,
    RECORD_MAJOR = 1 << 5,
    RECORD_IN_FAULT = 1 << 6,
    RECORD_TRACED = 1 << 7,      /* an occupant that is traced itself */
    RECORD_PINNED = 1 << 8,      /* an occupant that may run on one CPU only */
    RECORD_MOVABLE = 1 << 9,     /* an occupant whose affinity can be set */
    RECORD_WAS_ASLEEP = 1 << 10, /* a stop that cut a sleep short */
    RECORD_IN_USER_MODE = 1 << 11,
    RECORD_START_UNKNOWN = 1 << 12, /* in the history: its slot was taken, or an event missed */
    RECORD_RAN_TICK = 1 << 13,      /* `address` is the tick's, whichever timer took longest */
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

enum fault_reason {
    FAULT_UNKNOWN,
    FAULT_FIRST_TOUCH,
    FAULT_HUGE_PAGE,
    FAULT_COPY_AFTER_FORK,
    FAULT_NUMA_HINT,
    FAULT_SWAP,
    FAULT_FILE_READ,
    FAULT_FILE_WRITE,
    FAULT_PROTECTED,
    FAULT_REASON_COUNT
};

/* What a syscall waits for. From CALL_EPOLL to CALL_FUTEX, that may be work. */
enum call_class {
    CALL_OTHER,
    CALL_EPOLL,
    CALL_POLL,
    CALL_EVENTS, /* on descriptors that its arguments do not show */
    CALL_RING,
    CALL_ACCEPT,
    CALL_READ,
    CALL_SLEEP,
    CALL_FUTEX,
    CALL_CLOSE, /* it may end the work for a client */
    CALL_WRITE,
    CALL_ON_FILE, /* any other whose first argument is a descriptor */
    CALL_SIGRETURN,
    CALL_YIELD,
};

static inline int call_may_await_work(enum call_class class)
{
    return class >= CALL_EPOLL && class <= CALL_FUTEX;
}

static inline int call_bears_on_turns(enum call_class class)
{
    return class >= CALL_EPOLL && class <= CALL_CLOSE;
}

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
    __u32 tid; /* only of a disk request's owner, and of a thread in the history */
};

struct record_stack {
    __s32 kernel_id;
    __s32 user_id;
    __u32 pid;
    __u32 place; /* of a sleep: its kernel stack in `places`, or 0 */
};

/* As struct waker in user/model/span.h. */
struct record_waker {
    __u64 time_ns;
    __u32 tid;
    __u32 cpu;
};

/* Time that the hypervisor says it took. */
struct record_delay {
    __u64 stolen_ns;
    __u64 stolen_before_ns; /* since the CPU's previous interrupt */
};

struct record {
    struct record_head head;
    __u64 function;
    __u64 address;
    char name[32];
    struct record_task task;
    struct record_stack stack;
    union {
        struct record_waker waker; /* of a sleep or a stop */
        struct record_delay delay; /* of an interrupt; `address` is when its timer was due */
    };
};

enum sleep_end {
    ENDED_BY_OTHER, /* the waker's thread, if there is one */
    ENDED_BY_TIMER,
    ENDED_BY_DISK,
    ENDED_BY_PACKET, /* record.function: the timer that sent it, if on this host */
};

enum file_type {
    FILE_NONE,
    FILE_REGULAR,
    FILE_PIPE,
    FILE_TCP,
    FILE_UDP,
    FILE_UNIX,
    FILE_OTHER,
};

enum tcp_trouble {
    TROUBLE_NAGLE = 1 << 0,
    TROUBLE_WINDOW = 1 << 1,
    TROUBLE_RETRANSMISSION = 1 << 2,
    TROUBLE_OUT_OF_ORDER = 1 << 3,
    TROUBLE_DROP = 1 << 4,
};

#define CGROUP_NAME_BYTES 32

struct record_cgroup {
    __u64 id;
    char name[CGROUP_NAME_BYTES];
};

struct record_request {
    __u64 queued_ns;
    __u64 issued_ns;
    __u64 work_function; /* of the kworker that queued it */
    char disk[16];
    __u8 is_flush;
    __u8 unused[7];
};

/* The last three are 0 unless every interrupt is timed. */
struct record_timer {
    __u64 due_ns;
    __u64 latest_ns; /* with its slack */
    __u64 interrupt_ns;
    __u64 held_from_ns; /* by the holder */
    __u64 held_to_ns;
};

/* What kept a timer waiting longest: another handler, or a task that had interrupts off. */
struct record_holder {
    __u64 function;          /* the handler's callback */
    struct record_task task; /* or the device's name */
    __u32 place;             /* where the task turned interrupts on */
    __u16 number;
    __u8 type; /* of the handler; RECORD_OCCUPANT; or RECORD_WAIT if the timers' thread waited */
    __u8 unused;
};

/* A notable sleep, or anything in the history. record.name is the file that it slept on. */
struct sleep_record {
    struct record record;
    struct record_task sleeper;
    union {
        struct record_cgroup cgroup; /* whose limit may have held it */
        struct record_holder holder; /* with ENDED_BY_TIMER */
    };
    __u64 lock; /* the address of a futex that is a lock */
    union {
        struct record_timer timer; /* record.function is its callback */
        struct record_request request;
        struct {
            __u64 sent_ns; /* of the last data that was acknowledged */
            __u8 address[16];
            __u16 port;
            __u8 is_ipv6;
        } peer;
    };
    __u8 ended_by;
    __u8 file_type;
    __u8 troubles;
    __u8 awaits_io;
    __u8 unused[4];
};

/* What a thread was found to sleep on. */
enum call_object {
    OBJECT_UNKNOWN,
    OBJECT_CLIENTS, /* a listening socket, or one that it accepted */
    OBJECT_SERVER,  /* a socket that it connected */
    OBJECT_NO_WORK, /* a file on a disk, or a lock */
};

/* A syscall that may be a wait for work, when it returns. */
struct call_head {
    struct record_head head;
    __u64 ready_ns; /* when its sleep should have ended; 0 if it did not sleep */
    __u64 stack_pointer;
    __u32 argument; /* the first; of a poll on one descriptor, that */
    __u32 object;
};

/* The same when it goes to sleep, and for a thread that is gone. */
struct call_record_in_full {
    struct call_head call;
    struct record_task task;
};

#define SAMPLE_KERNEL_FRAMES 24
#define SAMPLE_USER_FRAMES 48
#define SAMPLE_CHUNK_BYTES 1024
#define SAMPLE_MOST_CHUNKS 8

/* Where a thread was, at a timer interrupt or when user space asked. */
struct code_sample {
    __u64 time_ns;
    __u64 since_ns; /* it stands for the time from then on */
    __u64 ip, stack_pointer, frame_pointer, link;
    __u64 space; /* changes when the process's mappings are replaced */
    __u32 pid;
    __u32 tid;
    __u32 forked_from; /* the process whose mappings it began with, or 0 */
    __s32 syscall;     /* if it was in one, there is no stack */
    __u32 stack_bytes; /* from stack_pointer rounded down to a chunk */
    __u8 kernel_depth;
    __u8 user_depth;
    __u8 was_asked;
    __u8 is_traced;
    __u64 omitted_percent; /* of the time since the CPU's last sample, in unrecorded events */
    __u64 kernel_chain[SAMPLE_KERNEL_FRAMES];
    __u64 user_chain[SAMPLE_USER_FRAMES];
    __u8 stack[SAMPLE_MOST_CHUNKS * SAMPLE_CHUNK_BYTES];
};

/* Circular logs, one of each for each CPU. User space maps them, and reads only what it needs. */
enum cpu_log {
    LOG_THREADS,  /* struct sleep_record: sleeps, waits for a CPU, and who had it */
    LOG_REQUESTS, /* struct sleep_record */
    LOG_SAMPLES,  /* struct code_sample */
    LOG_COUNT
};

/* What user space can read of a CPU without a syscall. */
struct cpu_board {
    __u64 heads[LOG_COUNT]; /* entries written so far */
    __u32 running_tid;      /* 0 unless it is traced */
    __u32 displaced;        /* enum displaced: whom the running task has put in the queue */
    __u64 unused[12];
};

/*
 * Plain syscalls are most of all records, and a ring takes a lock for each. Only one program writes
 * to this queue, so it needs none. What finds no room here goes to the ring.
 */
struct syscall_queue {
    /* These three are from user space. */
    __u64 limit; /* `head` may rise to this; 0 for a CPU without a queue */
    __u32 first; /* its place among the entries of all queues */
    __u32 mask;  /* its size, less 1 */
    __u64 unused_0[6];
    __u64 head; /* entries written so far */
    __u32 next; /* the place of the entry at `head` */
    __u32 unused_1;
};

/* How each CPU's state begins. User space maps the states, and knows only this much of them. */
struct cpu_front {
    struct syscall_queue syscalls;
    __u64 generated; /* records, but for those in the queue */
    __u64 shed;
};

enum displaced {
    DISPLACED_NOBODY,
    DISPLACED_OTHER,
    DISPLACED_TRACED,
};

/* When the turn of a thread began, by its id; each has a cache line. */
#define TURN_SLOTS 2048
struct turn_slot {
    __u64 since_ns;
    __u64 unused[7];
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
    __u64 min_poll_ns;
    __u64 min_span_ns;
    __u32 pid_namespace;
    __u32 shared_ring; /* the index of the ring for CPUs without their own */
    __u32 own_pid;
    /* From a CPU's run queue to these variables of the CPU; 0 if unknown. */
    __s32 preempt_count_offset;
    __s32 steal_offset;
    __s32 huge_faults_offset;
    __s32 interrupted_registers_offset;
    __s32 tick_timer_offset;
    __u32 log_sizes[LOG_COUNT]; /* powers of two; 0 for a log that is off */
    __u8 call_classes[SPAN_CALLS];
    __u8 request_argument; /* of the block tracepoints, which lost their first in Linux 5.11 */
    __u8 sees_syscalls;
    __u8 follows_turns;
    __u8 in_root_namespace;
    __u8 skip_sleeps;
    __u8 skip_empty_polls;
    __u8 stacks;
    __u8 times_every_interrupt;
    __u8 unused[4];
};

/* Changed by user space while the programs run; `generation` makes each CPU look again. */
struct span_targets {
    __u64 recorded_from_ns; /* `min_span_ns`, or more in a storm: then shorter spans are counted */
    __u32 generation;
    __u8 has_threads;
    __u8 has_processes;
    __u8 has_cgroups;
    __u8 has_cpus;
    __u8 stopped;
    __u8 ignores_turns;
    __u8 unused[6];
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
