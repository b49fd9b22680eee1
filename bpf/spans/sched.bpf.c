/* The time that a traced thread spends off its CPU, why, and who ran there instead. */
#include "spans/context.bpf.h"
#include "spans/history.bpf.h"
#include "spans/interrupt.bpf.h"
#include "spans/late_timer.bpf.h"
#include "spans/sleep.bpf.h"
#include "spans/turn.bpf.h"

#define EINTR 4
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516
#define ARM64_SVC 0xd4000001
#define SIGSTOP 19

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
    if (held && !(record.head.flags & RECORD_TRACED && is_poll(record.head.start_ns, now_ns)) &&
        worth_recording(there->queued_call_ns, record.head.start_ns, now_ns))
        emit(here, &record.head, sizeof(record));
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

static __always_inline __u64 throttler_of(struct task_struct *task)
{
    if (!bpf_core_field_exists(task->se.parent))
        return 0;
    return topmost_throttled((__u64)BPF_CORE_READ(task, se.cfs_rq),
                             (__u64)BPF_CORE_READ(task, se.parent));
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
    there->queued_call_ns = thread->activity.syscall_start_ns;
    atomic_add(&there->queued, one_queued(thread));
}

static __always_inline void begin_throttled(struct thread *thread, struct task_struct *task,
                                            enum throttle throttle, __u64 now_ns)
{
    thread->phase = THREAD_THROTTLED;
    thread->type = RECORD_THROTTLED;
    thread->number = throttle;
    thread->throttler = throttle == THROTTLE_QUOTA ? throttler_of(task) : 0;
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

/* Without sleeps, those that a limit may have forced on the thread still count. */
static __always_inline bool is_wanted(const struct thread *thread, __u64 now_ns)
{
    if (thread->type == RECORD_WAIT && is_poll(thread->since_ns, now_ns) &&
        thread->activity.syscall_start_ns &&
        class_of_call(thread->activity.syscall, thread->activity.syscall_flags) == CALL_YIELD)
        return false;
    return !settings.skip_sleeps || thread->type != RECORD_BLOCKED ||
           (thread->stack.place && !thread->ended.record.waker.tid);
}

static __noinline void end_phase(struct cpu_state *here, struct thread *thread,
                                 struct task_struct *task, __u64 now_ns)
{
    struct sleep_record *ended = &thread->ended;

    if (thread->phase == THREAD_RUNNING)
        return;
    if (thread->phase != THREAD_ASLEEP)
        ended->record = (struct record){0};
    describe_phase(&ended->record, thread, task, now_ns);
    leave_queue(thread);
    if (now_ns > thread->since_ns && is_wanted(thread, now_ns) &&
        worth_recording(thread->activity.syscall_start_ns, thread->since_ns, now_ns)) {
        if (thread->phase == THREAD_ASLEEP)
            emit(here, &ended->record.head, sizeof(*ended));
        else
            emit(here, &ended->record.head, sizeof(ended->record));
    }
    if (thread->phase == THREAD_ASLEEP)
        __builtin_memset(ended, 0, sizeof(*ended));
    else
        ended->record = (struct record){0};
    thread->phase = THREAD_RUNNING;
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

static __always_inline enum call_class class_in_progress(struct task_struct *task)
{
    return task->flags & PF_KTHREAD
               ? CALL_OTHER
               : class_of_call(syscall_in_progress(task), task_in_compat_syscall(task));
}

/* For the current task. Global, as the verifier would walk it again for every way here. */
__noinline int note_call(__u32 class, __u64 now_ns)
{
    if (call_may_await_work(class) && follows_turns())
        report_call_slept(class, now_ns);
    if (!settings.skip_sleeps && (class == CALL_READ || class == CALL_WRITE || class == CALL_POLL))
        note_socket(class);
    return 0;
}

/* What the task that leaves a CPU is doing. */
struct leaving {
    struct task_struct *task;
    __u32 place;
    __u8 class;
    bool sleeps;
};

static __always_inline void switch_out(void *context, struct cpu_state *here,
                                       const struct leaving *leaving, struct task_struct *next,
                                       __u64 now_ns)
{
    struct task_struct *task = leaving->task;

    if (task_state(task) & TASK_DEAD) {
        bpf_map_delete_elem(&threads, &task);
        return;
    }
    struct thread *thread = need_thread(task, here->running.participant);
    if (!thread)
        return;
    here->running.left_in_fault = here->running.fault_start_ns;
    thread->activity = here->running;
    thread->cpu = bpf_get_smp_processor_id();
    take_stack(context, &thread->stack);
    thread->stack.place = leaving->place;
    thread->socket.is_known = false;
    if (leaving->sleeps) {
        begin_asleep(thread, task, now_ns);
        if (thread->type == RECORD_BLOCKED && !(task_state(task) & TASK_UNINTERRUPTIBLE))
            note_call(leaving->class, now_ns);
    } else if (cgroup_throttles(task)) {
        begin_throttled(thread, task, THROTTLE_QUOTA, now_ns);
    } else if (task->prio < MAX_RT_PRIO && next->prio >= MAX_RT_PRIO) {
        begin_throttled(thread, task, real_time_throttle(next), now_ns);
    } else {
        begin_queued(thread, thread->cpu, 0, now_ns);
    }
}

static __always_inline void note_waiting(struct note *note, struct task_struct *task, __u64 now_ns)
{
    bool is_throttled = cgroup_throttles(task);

    note->pid = task->pid;
    note->since_ns = now_ns;
    note->type = is_throttled ? RECORD_THROTTLED : RECORD_WAIT;
    if (is_throttled)
        note->throttler = throttler_of(task);
}

/* Some kernels run no program on behalf of certain tasks, so a wake-up may have been missed. */
static __always_inline void end_wait(struct task_struct *task, __u32 cpu, __u64 now_ns)
{
    struct note *note = note_of(task->pid);

    if (!note)
        return;
    if (note->pid == (__u32)task->pid && now_ns - note->since_ns >= SPAN_NOTABLE_NS)
        log_wait(address_of(task), cpu, now_ns);
    if (note->pid == (__u32)task->pid)
        note->type = NOTE_RUNNING;
}

/* This runs for every thread of the host, so a brief turn or wait costs a few stores only. */
static __always_inline void note_switch(struct cpu_state *here, const struct leaving *leaving,
                                        struct task_struct *next, __u64 now_ns)
{
    struct task_struct *task = leaving->task;
    struct note *note = task->pid ? note_of(task->pid) : NULL;

    if (note && leaving->sleeps) {
        bool is_stopped = task_state(task) & (TASK_STOPPED_BIT | TASK_TRACED_BIT);

        *note = (struct note){now_ns, task->pid, leaving->place,
                              .type = is_stopped ? RECORD_STOPPED : RECORD_BLOCKED};
    } else if (note) {
        note_waiting(note, task, now_ns);
    }
    if (!next->pid)
        return;
    /* Nobody has waited for a CPU that goes idle. */
    if (note && now_ns - here->switched_ns >= SPAN_NOTABLE_NS)
        log_occupant(bpf_get_smp_processor_id(), now_ns);
    end_wait(next, bpf_get_smp_processor_id(), now_ns);
}

static __always_inline void note_displaced(const struct cpu_state *here,
                                           const struct leaving *leaving)
{
    struct cpu_board *board = this_board();

    if (board && (leaving->sleeps || !leaving->task->pid))
        board->displaced = DISPLACED_NOBODY;
    else if (board)
        board->displaced = here->running.tid ? DISPLACED_TRACED : DISPLACED_OTHER;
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
    here->packet.device = NULL;
    here->packet.is_being_received = false;
    here->switched_ns = now_ns;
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
    __u64 now_ns =
        keeps_history() || settings.times_every_interrupt || incoming || cpu_matters(here)
            ? bpf_ktime_get_ns()
            : 0;
    struct leaving leaving = {previous, .sleeps = !preempted && task_state(previous)};

    if (here->soft.active)
        cut_softirq(ctx, here);
    if (here->queued)
        flush_occupant(bpf_get_smp_processor_id(), now_ns);
    if (leaving.sleeps && (keeps_history() || here->running.tid) &&
        !(task_state(previous) & TASK_DEAD)) {
        leaving.class = class_in_progress(previous);
        leaving.place = take_place(ctx, here, previous, leaving.class);
    }
    if (keeps_history())
        note_switch(here, &leaving, next, now_ns);
    if (settings.times_every_interrupt)
        note_turn(here, previous, now_ns);
    if (settings.log_sizes[LOG_SAMPLES])
        note_displaced(here, &leaving);
    if (here->running.tid)
        switch_out(ctx, here, &leaving, next, now_ns);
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

/* An empty slot means that the thread has slept since before the history began. */
static __always_inline void describe_noted_sleep(struct record *record, const struct note *note,
                                                 struct task_struct *task)
{
    bool is_own = note->pid == (__u32)task->pid && note->type != NOTE_RUNNING;

    record->head.type = is_own ? note->type : RECORD_BLOCKED;
    record->head.start_ns = is_own ? note->since_ns : 0;
    record->stack.place = is_own ? note->place : 0;
    record->head.flags = is_own || !note->pid ? 0 : RECORD_START_UNKNOWN;
    record->head.cpu = task_cpu(task);
    if (record->head.type == RECORD_STOPPED) {
        record->head.number = SIGSTOP;
        name_sender(record, task->tgid, SIGSTOP);
    } else if (task->flags & PF_KTHREAD) {
        record->head.number = -1;
        record->head.flags |= RECORD_KERNEL_THREAD;
    } else {
        record->head.number = syscall_in_progress(task);
        record->head.flags |= task_in_compat_syscall(task) ? RECORD_COMPAT : 0;
    }
}

static __always_inline void describe_notable_sleep(struct record *record,
                                                   const struct thread *thread,
                                                   const struct note *note,
                                                   struct task_struct *task, __u64 now_ns)
{
    record->head.end_ns = now_ns;
    if (note) {
        describe_noted_sleep(record, note, task);
    } else if (thread) {
        record->head.start_ns = thread->since_ns;
        record->stack.place = thread->stack.place;
    }
    if (!settings.skip_sleeps || record->stack.place)
        describe_sleep(address_of(task), address_of(task_registers(task)), class_in_progress(task));
    if (note)
        log_woken();
}

/* Runs in the waker's context, which sched_wakeup may not. */
SEC("tp_btf/sched_waking")
int BPF_PROG(task_waking, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);
    struct note *note = keeps_history() ? note_of(task->pid) : NULL;

    if (!here)
        return 0;
    /* A timer belongs to the task that it wakes, unless it is the timer that is measured. */
    if (here->hard.start_ns && here->hard.callback && !here->hard.source.comm[0] &&
        !(settings.times_every_interrupt && thread))
        describe_task(&here->hard.source, task);
    if (!thread && !note)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    bool is_notable = false;

    /* A task that has yet to leave its CPU has no sleep to tell of. */
    if (note && task_is_on_cpu(task) &&
        (note->pid != (__u32)task->pid || note->type != RECORD_BLOCKED))
        note = NULL;
    if (note)
        is_notable = note->pid != (__u32)task->pid ||
                     (!note_is_waiting(note) && now_ns - note->since_ns >= SPAN_NOTABLE_NS);
    else if (thread)
        is_notable = thread->phase == THREAD_ASLEEP && now_ns - thread->since_ns >= SPAN_NOTABLE_NS;
    if (is_notable || thread)
        describe_waker(current_actor(ctx, here), now_ns);
    if (settings.times_every_interrupt && thread)
        describe_late_timer(ctx, here);
    if (is_notable)
        describe_notable_sleep(&here->woken.record, thread, note, task, now_ns);
    /* Or clang tests a saved flag instead of the pointer, which the verifier cannot follow. */
    barrier_var(thread);
    if (thread)
        bpf_probe_read_kernel(&thread->ended, sizeof(thread->ended), &here->woken);
    if (note)
        note_waiting(note, task, now_ns);
    return 0;
}

/* When the sleep should have ended. */
static __always_inline __u64 ready_time(const struct thread *thread, __u64 now_ns)
{
    const struct sleep_record *ended = &thread->ended;
    __u64 ready_ns = ended->record.waker.time_ns ?: now_ns;

    if (ended->ended_by == ENDED_BY_TIMER && ended->timer.due_ns < ready_ns)
        ready_ns = ended->timer.due_ns;
    return ready_ns > thread->activity.syscall_start_ns ? ready_ns
                                                        : thread->activity.syscall_start_ns;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(task_woken, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);

    if (!here || !thread || thread->phase != THREAD_ASLEEP)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();

    thread->activity.ready_ns = ready_time(thread, now_ns);
    if (!TASK_FIELD(current_task(), pid))
        thread->flags |= RECORD_IDLE;
    end_phase(here, thread, task, now_ns);
    if (cgroup_throttles(task))
        begin_throttled(thread, task, THROTTLE_QUOTA, now_ns);
    else
        begin_queued(thread, task_cpu(task), RECORD_WOKEN, now_ns);
    return 0;
}

/* Only a task that is queued has waited for its old CPU; a wake-up can move one too. */
static __always_inline void note_migration(struct task_struct *task)
{
    struct note *note = note_of(task->pid);

    if (!note || note->pid != (__u32)task->pid || note->type != RECORD_WAIT || task_state(task))
        return;
    __u64 now_ns = bpf_ktime_get_ns();

    if (now_ns - note->since_ns < SPAN_NOTABLE_NS)
        return;
    log_occupant(task_cpu(task), now_ns);
    log_wait(address_of(task), task_cpu(task), now_ns);
    note->since_ns = now_ns;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(task_migrated, struct task_struct *task, int destination)
{
    struct cpu_state *here = this_cpu();
    struct thread *thread = find_thread(task);

    if (keeps_history())
        note_migration(task);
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
