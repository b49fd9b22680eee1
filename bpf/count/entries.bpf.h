/* The ways in which a thread enters the kernel by itself: syscalls, faults and other traps. */
#pragma once

#include "tally.bpf.h"

#define SIGILL 4
#define SIGTRAP 5
#define SIGBUS 7
#define SIGFPE 8
#define SIGSEGV 11
#define SI_KERNEL 0x80
#define BUS_ADRALN 1

/*
 * From Linux 7.0 a tracepoint's program can be preempted, and until it resumes the kernel skips it
 * for every other task of that CPU. There a second program counts the syscalls that the first
 * missed. The first leaves a mark on the CPU, which moves to a task that is switched out with it.
 */
const volatile bool has_understudies;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} syscall_marks SEC(".maps");

static __always_inline void switch_syscall_state(struct task_struct *previous,
                                                 struct thread *thread)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return;
    if (timing && cpu->caller)
        pay_all();
    cpu->caller = 0;
    if (timing && cpu->syscall.start_ns && thread) {
        cpu->syscall.accounted_ns += thread->accounted_ns - cpu->accounted_ns;
        thread->frames[LEVEL_SYSCALL] = cpu->syscall;
    }
    cpu->syscall.start_ns = 0;
    if (!has_understudies || !cpu->syscall_mark)
        return;
    cpu->syscall_mark = 0;
    __u32 *mark =
        bpf_task_storage_get(&syscall_marks, previous, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (mark)
        *mark = 1;
    else
        atomic_add(&status.lost_marks, 1);
}

static __always_inline void begin_timing(struct cpu_state *cpu, const struct count_key *key)
{
    cpu->syscall.key = *key;
    cpu->syscall.histogram = NO_HISTOGRAM;
    cpu->syscall.start_ns = bpf_ktime_get_ns();
    cpu->syscall.accounted_ns = cpu->accounted_ns;
}

/* Repeats of a call add up on the CPU, which spares a lookup. User space reads them there. */
static __always_inline void await_repeats(struct cpu_state *cpu, const struct count_key *key,
                                          bool is_in_table)
{
    struct count_owed *owed = &cpu->owed[key->what % COUNT_OWED_SLOTS];

    pay(owed);
    if (!is_in_table)
        return;
    owed->key.what = key->what;
    owed->key.tag = key->tag;
    barrier();
    owed->key.owner = key->owner;
}

static __always_inline bool count_repeat(struct cpu_state *cpu, __u32 number)
{
    struct count_owed *owed = &cpu->owed[number % COUNT_OWED_SLOTS];

    /* A CPU pays all when it switches threads, so an owner is the running thread. */
    if (RARELY(!owed->key.owner || !counting ||
               owed->key.what != key_of(0, COUNT_SYSCALL, number, 0).what ||
               owed->key.tag != task_in_compat_syscall(current_task())))
        return false;
    owed->count++;
    begin_timing(cpu, &owed->key);
    return true;
}

static __always_inline void count_syscall(struct cpu_state *cpu, __u32 number)
{
    struct task_struct *task = current_task();
    struct count_key key = key_of(cpu->caller, COUNT_SYSCALL, number, task_in_compat_syscall(task));

    if (key.owner && counting) {
        bool is_in_table = add_to(&counts, &key, 1, true);

        if (timing && STORES_KEEP_ORDER)
            await_repeats(cpu, &key, is_in_table);
        if (timing)
            begin_timing(cpu, &key);
        return;
    }
    struct thread *thread = counted_thread(task);
    if (!thread)
        return;
    key.owner = thread->serial;
    /* A thread can leave a cgroup without leaving its CPU, and its CPU with a frame half made. */
    if (!(timing && has_understudies) && scope != COUNT_SCOPE_CGROUP)
        cpu->caller = key.owner;
    add_to(&counts, &key, 1, true);
    open_frame(thread, LEVEL_SYSCALL, &key, NO_HISTOGRAM);
}

/* Out of line, so that a repeat saves few registers. */
static __noinline void count_first_call(struct cpu_state *cpu, __u32 number)
{
    count_syscall(cpu, number);
}

SEC("raw_tp/sys_enter")
int BPF_PROG(enter_syscall, void *registers, long number)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    if (!timing)
        count_syscall(cpu, number);
    else if (!count_repeat(cpu, number))
        count_first_call(cpu, number);
    cpu->syscall_mark = 1;
    return 0;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(enter_syscall_understudy, void *registers, long number)
{
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    if (cpu->syscall_mark) {
        cpu->syscall_mark = 0;
        return 0;
    }
    __u32 *mark = bpf_task_storage_get(&syscall_marks, current_task(), NULL, 0);
    if (mark && *mark) {
        *mark = 0;
        return 0;
    }
    atomic_add(&status.rescued_syscalls, 1);
    count_syscall(cpu, number);
    return 0;
}

static __noinline void close_threads_call(void)
{
    close_frame(current_task(), LEVEL_SYSCALL);
}

SEC("raw_tp/sys_exit")
int leave_syscall(void *context)
{
    struct cpu_state *cpu = this_cpu();

    if (RARELY(!cpu || !cpu->syscall.start_ns)) {
        close_threads_call();
        return 0;
    }
    __u64 own_ns = end_frame(&cpu->syscall, &cpu->accounted_ns);

    struct count_owed *owed = &cpu->owed[cpu->syscall.key.what % COUNT_OWED_SLOTS];

    if (counting && !STORES_KEEP_ORDER)
        add_ns(&cpu->syscall.key, own_ns);
    else if (counting && owed->key.owner)
        owed->ns += own_ns;
    return 0;
}

SEC("raw_tp/sys_exit")
int leave_syscall_understudy(void *context)
{
    close_threads_call();
    return 0;
}

static __always_inline int count_fault(bool user)
{
    struct thread *thread = counted_thread(current_task());

    if (!thread)
        return 0;
    struct count_key key = key_of(thread->serial, COUNT_FAULT, 0, 0);
    add_to(&counts, &key, 1, user);
    open_frame(thread, LEVEL_FAULT, &key, NO_HISTOGRAM);
    return 0;
}

static __always_inline int count_trap(__u32 signal, __u32 code)
{
    struct thread *thread = counted_thread(current_task());

    if (thread) {
        struct count_key key = key_of(thread->serial, COUNT_TRAP, signal, code);

        add_to(&counts, &key, 1, true);
    }
    return 0;
}

#if defined(__TARGET_ARCH_x86)
SEC("raw_tp/page_fault_user")
int enter_user_fault(void *context)
{
    return count_fault(true);
}

SEC("raw_tp/page_fault_kernel")
int enter_kernel_fault(void *context)
{
    struct task_struct___counted *task = (void *)current_task();

    /* Such a read, as of a profiler in an interrupt, just fails. The kernel counts no fault. */
    return TASK_FIELD(task, pagefault_disabled) ? 0 : count_fault(false);
}

SEC("raw_tp/emulate_vsyscall")
int on_vsyscall(void *context)
{
    return count_trap(0, 0);
}
#else
SEC("perf_event")
int enter_fault(struct bpf_perf_event_data *context)
{
    __u64 mode = context->regs.pstate;

    atomic_add(&status.software_events, 1);
    return count_fault((mode & 0xf) == 0);
}
#endif

/* On the software events for minor and major faults, which come when a fault is resolved. */
SEC("perf_event")
int leave_fault(void *context)
{
    atomic_add(&status.software_events, 1);
    close_frame(current_task(), LEVEL_FAULT);
    return 0;
}

/* Other traps have no tracepoint, but most end in a signal that only the kernel can send. */
SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, void *info, void *target)
{
    struct siginfo_head head = {};

    if ((__u64)target != bpf_get_current_task() ||
        bpf_probe_read_kernel(&head, sizeof(head), info) || head.code <= 0)
        return 0;
    bool is_trap = signal == SIGILL || signal == SIGTRAP || signal == SIGFPE ||
                   (signal == SIGSEGV && head.code == SI_KERNEL) ||
                   (signal == SIGBUS && (head.code == BUS_ADRALN || head.code == SI_KERNEL));
    return is_trap ? count_trap(signal, head.code) : 0;
}
