/* The time that a traced thread spends off its CPU, why, and who ran there instead. */
#include "spans/context.bpf.h"
#include "spans/interrupt.bpf.h"
#include "spans/phase.bpf.h"

#define EINTR 4
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define ARM64_SVC 0xd4000001
#define SIGSTOP 19
#define SIGTTOU 22

/* Records who has held a CPU since the last call, while traced threads were queued there. */
__noinline int flush_occupant(__u32 cpu, __u64 now_ns)
{
    struct cpu_state *here = this_cpu();
    struct cpu_state *there = other_cpu(cpu);

    if (!here || !there)
        return 0;
    struct record record = {0};
    bool held = describe_occupant(&record, there, cpu, now_ns);

    there->occupant_since_ns = now_ns;
    if (held)
        emit_record(here, &record);
    return 0;
}

static __always_inline bool cgroup_throttles(struct task_struct *task)
{
    if (bpf_core_field_exists(task->throttled))
        return task->throttled;
    if (!bpf_core_field_exists(task->se.cfs_rq->throttle_count))
        return false;
    return task->prio >= MAX_RT_PRIO && BPF_CORE_READ(task, se.cfs_rq, throttle_count) > 0;
}

/* A quota throttles all groups below its own, so it is the topmost throttled group that has it. */
__noinline __u64 topmost_throttled(__u64 own_queue, __u64 own_group)
{
    struct cfs_rq *queue = (struct cfs_rq *)own_queue;
    struct sched_entity *group = (struct sched_entity *)own_group;

    if (!bpf_core_field_exists(queue->throttle_count))
        return 0;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH; depth++) {
        struct cfs_rq *above = BPF_CORE_READ(group, cfs_rq);

        if (BPF_CORE_READ(above, throttle_count) <= 0)
            break;
        queue = above;
        group = BPF_CORE_READ(group, parent);
    }
    return (__u64)BPF_CORE_READ(queue, tg);
}

static __always_inline enum throttle real_time_throttle(struct task_struct *next)
{
    return bpf_core_field_exists(next->dl_server) && BPF_CORE_READ(next, dl_server)
               ? THROTTLE_FAIR_SERVER
               : THROTTLE_RT_LIMIT;
}

static __always_inline void begin_queued(struct thread *thread, __u32 cpu, __u16 flags,
                                         __u64 now_ns)
{
    struct cpu_state *there = other_cpu(cpu);

    thread->phase = THREAD_QUEUED;
    thread->type = RECORD_WAIT;
    thread->flags = flags;
    thread->cpu = cpu;
    thread->since_ns = now_ns;
    if (!there)
        return;
    if (!there->queued) {
        there->occupant_since_ns = now_ns;
        there->work_function = 0;
    }
    atomic_add(&there->queued, one_queued(thread));
}

static __always_inline void begin_throttled(struct thread *thread, struct task_struct *task,
                                            enum throttle throttle, __u64 now_ns)
{
    thread->phase = THREAD_THROTTLED;
    thread->type = RECORD_THROTTLED;
    thread->number = throttle;
    thread->throttler = 0;
    if (throttle == THROTTLE_QUOTA && bpf_core_field_exists(task->se.parent))
        thread->throttler = topmost_throttled((__u64)BPF_CORE_READ(task, se.cfs_rq),
                                              (__u64)BPF_CORE_READ(task, se.parent));
    thread->flags = 0;
    thread->since_ns = now_ns;
}

static __always_inline bool is_frozen(struct task_struct *task)
{
    return task_state(task) & TASK_FROZEN || task->jobctl & JOBCTL_TRAP_FREEZE ||
           (task->flags & (PF_FROZEN | PF_KTHREAD)) == PF_FROZEN;
}

/* Whether the stop that the current task is about to obey has cut a sleep in a syscall short. */
__noinline int stop_broke_a_sleep(void)
{
    struct pt_regs *registers = task_registers(current_task());
    long result = 0;

#if defined(__TARGET_ARCH_x86)
    bpf_probe_read_kernel(&result, sizeof(result), &registers->ax);
    return syscall_in(registers) >= 0 &&
           (result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK));
#else
    /* The kernel has already forgotten the call, and has gone back to it if it will restart it. */
    __u32 *next = NULL;
    __u32 code[2] = {0};

    bpf_probe_read_kernel(&result, sizeof(result), &registers->regs[0]);
    bpf_probe_read_kernel(&next, sizeof(next), &registers->pc);
    bpf_probe_read_user(code, sizeof(code), next - 1);
    return code[1] == ARM64_SVC || (code[0] == ARM64_SVC && result == -EINTR);
#endif
}

static __always_inline void begin_asleep(struct thread *thread, struct task_struct *task,
                                         __u64 now_ns)
{
    thread->phase = THREAD_ASLEEP;
    thread->type = RECORD_STOPPED;
    thread->flags = 0;
    thread->since_ns = now_ns;
    if (task_state(task) & TASK_TRACED_BIT) {
        thread->number = STOP_PTRACE;
    } else if (task_state(task) & TASK_STOPPED_BIT) {
        thread->number = (int)(task->jobctl & JOBCTL_STOP_SIGMASK);
    } else if (is_frozen(task)) {
        thread->number = STOP_FREEZER;
    } else {
        thread->type = RECORD_BLOCKED;
        thread->number = syscall_in_progress(task);
        thread->flags = (task_in_compat_syscall(task) ? RECORD_COMPAT : 0) |
                        (thread->activity.fault_start_ns ? RECORD_IN_FAULT : 0);
        return;
    }
    if (stop_broke_a_sleep())
        thread->flags = RECORD_WAS_ASLEEP;
}

/* Not inlined: a chain of calls has 512 bytes of stack, so it should hold one record only. */
static __noinline void end_phase(struct cpu_state *here, struct thread *thread,
                                 struct task_struct *task, __u64 now_ns)
{
    struct record record = {0};

    if (thread->phase == THREAD_RUNNING)
        return;
    describe_phase(&record, thread, task, now_ns);
    leave_queue(thread);
    thread->phase = THREAD_RUNNING;
    thread->waker_name = (struct record_task){0};
    thread->waker = (struct record_waker){0};
    if (now_ns > record.head.start_ns && !(settings.skip_sleeps && thread->type == RECORD_BLOCKED))
        emit_record(here, &record);
}

static __always_inline struct thread *need_thread(struct task_struct *task, __u8 participant)
{
    static const struct thread blank;
    struct thread *thread = find_thread(task);

    if (thread)
        return thread;
    if (bpf_map_update_elem(&threads, &task, &blank, BPF_NOEXIST))
        count_untraced_thread(participant);
    return find_thread(task);
}

static __always_inline void switch_out(void *context, struct cpu_state *here, bool preempted,
                                       struct task_struct *task, struct task_struct *next,
                                       __u64 now_ns)
{
    if (task_state(task) & TASK_DEAD) {
        bpf_map_delete_elem(&threads, &task);
        return;
    }
    struct thread *thread = need_thread(task, here->running.participant);
    if (!thread)
        return;
    thread->activity = here->running;
    thread->cpu = bpf_get_smp_processor_id();
    take_stack(context, &thread->stack);
    if (!preempted && task_state(task))
        begin_asleep(thread, task, now_ns);
    else if (cgroup_throttles(task))
        begin_throttled(thread, task, THROTTLE_QUOTA, now_ns);
    else if (task->prio < MAX_RT_PRIO && next->prio >= MAX_RT_PRIO)
        begin_throttled(thread, task, real_time_throttle(next), now_ns);
    else
        begin_queued(thread, thread->cpu, 0, now_ns);
}

static __always_inline void switch_in(struct cpu_state *here, struct thread *incoming,
                                      struct task_struct *next, __u64 now_ns)
{
    here->running = (struct activity){0};
    if (incoming) {
        end_phase(here, incoming, next, now_ns);
        here->running = incoming->activity;
    }
    identify_running(here, next);
    if (incoming && !here->running.tid)
        bpf_map_delete_elem(&threads, &next);
    here->work_function = here->queued ? work_function_of(next) : 0;
    here->call_sender.known = here->reschedule_sender.known = false;
}

/* PREEMPT_RT preempts softirqs; the rest of one goes to the task that carries it. */
static __noinline void cut_softirq(void *context, struct cpu_state *here)
{
    interrupt_close(context, here, &here->soft);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(task_switched, bool preempted, struct task_struct *previous, struct task_struct *next)
{
    struct cpu_state *here = current_cpu();

    if (!here)
        return 0;
    struct thread *incoming = next->pid ? find_thread(next) : NULL;
    __u64 now_ns = incoming || cpu_matters(here) ? bpf_ktime_get_ns() : 0;

    if (here->soft.active)
        cut_softirq(ctx, here);
    if (here->queued)
        flush_occupant(bpf_get_smp_processor_id(), now_ns);
    if (here->running.tid)
        switch_out(ctx, here, preempted, previous, next, now_ns);
    switch_in(here, incoming, next, now_ns);
    return 0;
}

/* Fires in the new task just after a switch, in time to make up for a sched_switch that did not. */
SEC("raw_tp/sched_exit_tp")
int task_resumed(void *context)
{
    struct cpu_state *here = this_cpu();

    if (!here || (__u64)here->occupant == bpf_get_current_task() || here->running.tid)
        return 0;
    struct task_struct *task = current_task();
    __u64 now_ns = bpf_ktime_get_ns();

    flush_occupant(bpf_get_smp_processor_id(), now_ns);
    here->occupant = task; /* interrupts are on, and one must not give the switch up as well */
    switch_in(here, find_thread(task), task, now_ns);
    return 0;
}

static __always_inline void name_interrupt(struct record_task *out,
                                           const struct interrupt *interrupt)
{
    *out = (struct record_task){.comm = "an interrupt"};
    if (!interrupt)
        return;
    if (interrupt->type == RECORD_DEVICE_IRQ)
        bpf_probe_read_kernel_str(out->comm, sizeof(out->comm), interrupt->name);
    else if (interrupt->type == RECORD_SOFTIRQ)
        *out = (struct record_task){.comm = "a softirq"};
    else if (interrupt->number == VECTOR_LOCAL_TIMER)
        *out = (struct record_task){.comm = "a timer"};
}

static __always_inline void note_waker(void *context, struct cpu_state *here, struct thread *thread)
{
    enum actor actor = current_actor(context, here);

    thread->waker_name = (struct record_task){0};
    thread->waker = (struct record_waker){0};
    if (actor == ACTOR_UNKNOWN)
        return;
    thread->waker.time_ns = bpf_ktime_get_ns();
    thread->waker.cpu = bpf_get_smp_processor_id();
    if (actor == ACTOR_INTERRUPT) {
        name_interrupt(&thread->waker_name, innermost_interrupt(here));
        return;
    }
    describe_task(&thread->waker_name, current_task());
    thread->waker.tid = visible_tid(current_task());
}

/* Runs in the waker's context, which sched_wakeup may not. */
SEC("tp_btf/sched_waking")
int BPF_PROG(task_waking, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);

    if (!here)
        return 0;
    /* A timer belongs to the task that it wakes. */
    if (here->hard.start_ns && here->hard.callback && !here->hard.source.comm[0])
        describe_task(&here->hard.source, task);
    if (thread)
        note_waker(ctx, here, thread);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(task_woken, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);

    if (!here || !thread || thread->phase != THREAD_ASLEEP)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    end_phase(here, thread, task, now_ns);
    if (cgroup_throttles(task))
        begin_throttled(thread, task, THROTTLE_QUOTA, now_ns);
    else
        begin_queued(thread, task_cpu(task), RECORD_WOKEN, now_ns);
    return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(task_migrated, struct task_struct *task, int destination)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);

    if (!here || !thread || thread->phase != THREAD_QUEUED)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    flush_occupant(thread->cpu, now_ns);
    end_phase(here, thread, task, now_ns);
    begin_queued(thread, destination, RECORD_MIGRATED, now_ns);
    return 0;
}

SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(work_started, struct work_struct *work)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->queued)
        return 0;
    __u64 function = (__u64)BPF_CORE_READ(work, func);
    if (here->work_function && here->work_function != function)
        flush_occupant(bpf_get_smp_processor_id(), bpf_ktime_get_ns());
    here->work_function = function;
    return 0;
}

SEC("tp_btf/signal_generate")
int BPF_PROG(signal_sent, int signal, void *information, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct record_task sender = {0};

    if (!here || signal < SIGSTOP || signal > SIGTTOU)
        return 0;
    if (current_actor(ctx, here) == ACTOR_TASK)
        describe_task(&sender, current_task());
    bpf_map_update_elem(&stoppers, &(int){task->tgid}, &sender, BPF_ANY);
    return 0;
}
