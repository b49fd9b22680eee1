/* The state that the span tracer's programs share. The linker merges the weak maps. */
#pragma once

#include "compat.bpf.h"

#include "sleep_types.h"
#include "span_record.h"

/* Follows a traced thread: in the CPU's state while it runs, in its own while it does not. */
struct activity {
    __u64 syscall_start_ns;
    __u64 fault_start_ns;
    __u64 fault_address;
    __u64 reclaim_start_ns;
    __u64 handler_start_ns;
    __u64 ready_ns;    /* when the last sleep of this syscall should have ended */
    __u32 numa_faults; /* the thread's count of them when this fault began */
    __u32 huge_faults; /* the CPU's count of them */
    __u32 zero_pages;  /* fresh pages that it has read, and not yet written */
    __s32 syscall;
    __u32 tid; /* 0: not traced */
    __u16 syscall_flags;
    __u8 fault_code; /* the processor's error code; 0 if unknown */
    __u8 participant;
    __u8 signal;
    bool left_in_fault;
};

enum thread_phase {
    THREAD_RUNNING,
    THREAD_ASLEEP,
    THREAD_QUEUED,
    THREAD_THROTTLED,
};

/* A socket's state when a thread went to sleep on it. */
struct socket_state {
    __u32 retransmissions;
    __u32 out_of_order;
    __u32 drops;
    __u8 troubles;
    bool is_known;
};

struct thread {
    struct activity activity;
    struct sleep_record ended; /* the waker fills it, and the end of the phase sends it */
    struct socket_state socket;
    struct record_stack stack;
    __u64 last_wait; /* stack pointer and descriptor, and what that was found to be */
    __u32 last_object;
    __u32 descriptor; /* that it sleeps on */
    __u64 throttler;  /* the task_group whose quota ran out */
    __u64 since_ns;   /* when the phase began */
    __s32 number;     /* these three describe the phase's record */
    __u16 flags;
    __u8 type;
    __u8 phase;
    __u32 cpu;
};

/* One context level: a hard interrupt can arrive during a softirq. */
struct interrupt {
    __u64 start_ns; /* 0 unless it is being recorded */
    __u64 callback; /* the one in progress, and how long it has run in a row */
    __u64 callback_start_ns;
    __u64 streak_callback;
    __u64 streak_ns;
    __u64 longest_callback;
    __u64 longest_ns;
    __u64 opened_by; /* the timer that opened it, where no vector's tracepoint did */
    __u64 due_ns;    /* of the timer in progress, and of the one that ran longest */
    __u64 longest_due_ns;
    __u64 tick_due_ns;
    __u64 steal_ns; /* the CPU's total when it opened */
    __u64 stolen_before_ns;
    struct hrtimer *hrtimer; /* these three are kept on every CPU, for the threads that it wakes */
    __u64 timer_function;
    bool completes_request;
    const char *name;
    struct record_task source;
    struct record_stack stack;
    __s32 number;
    __u16 in_user_mode; /* RECORD_IN_USER_MODE, or 0 */
    __u8 type;
    bool active;
};

struct past_interrupt {
    __u64 start_ns;
    __u64 end_ns;
    __u64 callback;
    const char *name;
    __s32 number;
    __u8 type;
};

struct past_turn {
    __u64 start_ns;
    __u64 end_ns;
    struct record_task task;
};

struct ipi_sender {
    struct record_task task;
    struct record_stack stack;
    bool known;
};

/* A packet that this CPU has sent to its own host. */
struct local_packet {
    void *device;
    __u64 timer_function; /* that sent it; 0 for the current task */
    bool is_being_received;
};

#define QUEUED_BITS (64 / SPAN_PARTICIPANTS)

struct cpu_state {
    struct cpu_front front;
    __u64 queued; /* a count of threads for each participant, of QUEUED_BITS each */
    __u32 generation;
    struct activity running;
    struct interrupt hard;
    struct interrupt soft;
    struct past_interrupt last_hard; /* these two, if every interrupt is timed */
    struct past_turn long_turn;
    struct task_struct *occupant;
    __u64 occupant_since_ns;
    __u64 queued_call_ns; /* when the thread that was queued last entered its syscall, or 0 */
    __u64 work_function;
    struct ipi_sender call_sender;
    struct ipi_sender reschedule_sender;
    char *run_queue;
    __u64 switched_ns;
    __u64 sampled_ns;
    __u64 omitted_ns; /* what unrecorded interrupts and faults may have cost */
    __u64 omitted_since_ns;
    __u64 steal_ns;
    struct local_packet packet;
    struct record_request request; /* that was completed last, with its cgroup */
    struct record_cgroup request_cgroup;
    /* Too large for the stack. Only programs that run with interrupts off use these. */
    struct sleep_record woken;
    __u64 place[SPAN_PLACE_DEPTH];
} __attribute__((aligned(128))); /* so that no two CPUs share a cache line */

struct ring_template {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16); /* a whole number of pages of any size */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct ring_template);
} rings __weak SEC(".maps");

/* By CPU. A per-CPU map is slower to reach, above all from another CPU, and cannot be mapped. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpus __weak SEC(".maps");

/* By the task's address, which neither exec nor pid reuse changes. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, struct thread);
} threads __weak SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, struct target_key);
    __type(value, __u32);
} participant_of __weak SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_STACK_TRACE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, SPAN_STACK_DEPTH * sizeof(__u64));
} stacks __weak SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_board);
} boards __weak SEC(".maps");

extern const volatile struct span_settings settings;
extern volatile struct span_targets targets;
extern struct span_loss losses[SPAN_PARTICIPANTS];

static __always_inline struct cpu_state *other_cpu(__u32 cpu)
{
    return bpf_map_lookup_elem(&cpus, &cpu);
}

static __always_inline struct cpu_state *this_cpu(void)
{
    return other_cpu(bpf_get_smp_processor_id());
}

static __always_inline struct cpu_board *this_board(void)
{
    return bpf_map_lookup_elem(&boards, &(__u32){bpf_get_smp_processor_id()});
}

/* The next entry of one of this CPU's logs. It counts once the board's head has moved on. */
static __always_inline void *log_entry(void *map, enum cpu_log log, const struct cpu_board *board)
{
    __u32 size = settings.log_sizes[log];

    return bpf_map_lookup_elem(
        map, &(__u32){bpf_get_smp_processor_id() * size + (board->heads[log] & (size - 1))});
}

/* A variable of this CPU, by its distance from the run queue. NULL where it cannot be found. */
static __always_inline void *cpu_variable_address(struct cpu_state *here, __s32 offset)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();

    if (!offset || !bpf_core_field_exists(task->se.cfs_rq->rq))
        return NULL;
    if (!here->run_queue)
        here->run_queue = BPF_CORE_READ(task, se.cfs_rq, rq);
    return here->run_queue + offset;
}

static __always_inline __u64 cpu_variable(struct cpu_state *here, __s32 offset)
{
    void *address = cpu_variable_address(here, offset);
    __u64 value = 0;

    if (address)
        bpf_probe_read_kernel(&value, sizeof(value), address);
    return value;
}

static __always_inline enum call_class class_of_call(int number, bool is_compat)
{
    __u64 index = (__u32)number;

    if (index >= SPAN_CALLS || is_compat)
        return CALL_OTHER;
    /* Older verifiers lose a bound on the way through the stack, so the mask must stay. */
    barrier_var(index);
    return settings.call_classes[index & (SPAN_CALLS - 1)];
}

static __always_inline struct thread *find_thread(struct task_struct *task)
{
    return bpf_map_lookup_elem(&threads, &task);
}

static __always_inline __u8 queued_participants(const struct cpu_state *cpu)
{
    __u64 queued = cpu->queued;
    __u8 bits = 0;

    /* Arithmetic alone, as each branch would double the verifier's work. */
    for (int i = 0; i < SPAN_PARTICIPANTS; i++, queued >>= QUEUED_BITS) {
        __u64 carried = (queued & ((1 << QUEUED_BITS) - 1)) + (1 << QUEUED_BITS) - 1;

        bits |= carried >> QUEUED_BITS << i;
    }
    return bits;
}

static __always_inline __u64 one_queued(const struct thread *thread)
{
    return 1ULL << thread->activity.participant % SPAN_PARTICIPANTS * QUEUED_BITS;
}

static __always_inline void leave_queue(const struct thread *thread)
{
    struct cpu_state *there = thread->phase == THREAD_QUEUED ? other_cpu(thread->cpu) : NULL;

    if (there)
        atomic_add(&there->queued, -one_queued(thread));
}

/* Whether what happens on this CPU now costs a traced thread time. */
static __always_inline bool cpu_matters(const struct cpu_state *cpu)
{
    return cpu->running.tid || cpu->queued;
}

static __always_inline struct interrupt *innermost_interrupt(struct cpu_state *cpu)
{
    if (cpu->hard.active)
        return &cpu->hard;
    return cpu->soft.active ? &cpu->soft : NULL;
}
