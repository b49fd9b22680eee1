/*
 * Syscalls of traced threads. These hooks run for every syscall on the host, so each instruction
 * counts. Whatever is rare comes last and out of line: then the usual way saves few registers.
 */
#include "spans/target.bpf.h"
#include "spans/turn.bpf.h"

#define EAGAIN 11

int end_handler(__u64 now_ns);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct record_head);
} queued_syscalls SEC(".maps");

/* All of a record but its CPU and its type, which the reader of a queue knows. */
static __always_inline void fill_syscall(struct record_head *head, const struct cpu_state *here,
                                         __u64 start_ns, __u64 end_ns)
{
    head->start_ns = start_ns;
    head->end_ns = end_ns;
    head->tid = here->running.tid;
    head->number = here->running.syscall;
    head->flags = here->running.syscall_flags;
    head->participant = here->running.participant;
}

static __always_inline struct record_head *next_entry(const struct cpu_state *here)
{
    return bpf_map_lookup_elem(&queued_syscalls, &here->front.syscalls.next);
}

/* The kernel never runs a program twice at once on one CPU, even where it can preempt it. */
static __always_inline bool enqueue(struct cpu_state *here, struct record_head *entry,
                                    __u64 start_ns, __u64 end_ns)
{
    struct syscall_queue *queue = &here->front.syscalls;
    __u64 head = queue->head;

    if (RARELY(!entry || head >= queue->limit))
        return false;
    /* In place: a copy would have to wait for the narrow stores that made its source. */
    fill_syscall(entry, here, start_ns, end_ns);
    barrier();
    queue->head = ++head;
    queue->next = queue->first + (head & queue->mask);
    return true;
}

static __always_inline void enter_call(struct cpu_state *here, struct task_struct *task,
                                       __u64 *arguments)
{
    if (!here->running.tid)
        return;
    here->running.fault_start_ns = 0; /* a fault that failed has no end */
    here->running.syscall = (int)arguments[1];
    here->running.ready_ns = 0;
    here->running.syscall_flags = task_in_compat_syscall(task) ? RECORD_COMPAT : 0;
    here->running.syscall_start_ns = bpf_ktime_get_ns();
    if (RARELY(here->running.handler_start_ns) &&
        class_of_call(here->running.syscall, here->running.syscall_flags) == CALL_SIGRETURN)
        end_handler(here->running.syscall_start_ns);
}

static __noinline void enter_first_call(__u64 *arguments)
{
    struct task_struct *task = current_task();
    struct cpu_state *here = cpu_of_current(task);

    if (here)
        enter_call(here, task, arguments);
}

SEC("raw_tp/sys_enter")
int syscall_entered(__u64 *arguments)
{
    struct cpu_state *here = this_cpu();
    struct task_struct *task = current_task();

    if (RARELY(!here || !knows_running(here, task)))
        enter_first_call(arguments);
    else
        enter_call(here, task, arguments);
    return 0;
}

/* A thread that was asleep when the tracing began leaves a call that it was not seen to enter. */
static __noinline void leave_unseen_call(void)
{
    struct task_struct *task = current_task();
    enum call_class class = class_of_call(syscall_in_progress(task), task_in_compat_syscall(task));

    if (call_may_await_work(class))
        report_wait_call(class, bpf_ktime_get_ns());
}

static __noinline void emit_syscall(void *context, struct cpu_state *here, __u64 start_ns,
                                    __u64 end_ns)
{
    struct record record = {.head = {.cpu = bpf_get_smp_processor_id(), .type = RECORD_SYSCALL}};

    fill_syscall(&record.head, here, start_ns, end_ns);
    take_stack(context, &record.stack);
    if (settings.stacks)
        emit(here, &record.head, sizeof(record));
    else
        emit(here, &record.head, sizeof(record.head));
}

static __noinline void leave_call(__u64 *arguments, struct cpu_state *here, __u64 end_ns)
{
    long result = (long)arguments[1];
    __u64 start_ns = here->running.syscall_start_ns;

    /* A new child, and a call that seccomp refused, leave without having entered. */
    if (!start_ns) {
        if (follows_turns())
            leave_unseen_call();
        return;
    }
    enum call_class class = follows_turns()
                                ? class_of_call(here->running.syscall, here->running.syscall_flags)
                                : CALL_OTHER;
    bool is_reported = call_bears_on_turns(class) && report_wait_call(class, end_ns);

    here->running.syscall_start_ns = 0;
    if ((is_reported && !settings.stacks) || (settings.skip_empty_polls && result == -EAGAIN) ||
        (is_poll(start_ns, end_ns) && (!result || result == -EAGAIN)) ||
        !worth_recording(0, start_ns, end_ns))
        return;
    if (!enqueue(here, next_entry(here), start_ns, end_ns))
        emit_syscall(arguments, here, start_ns, end_ns);
}

/* True only of calls that leave_call() would simply record, which most are. */
static __always_inline bool is_plain(const struct cpu_state *here, long result, __u64 ns)
{
    enum call_class class = settings.call_classes[(__u32)here->running.syscall % SPAN_CALLS];

    return ns >= targets.recorded_from_ns && (!call_bears_on_turns(class) || !follows_turns()) &&
           (result > 0 || (!settings.min_poll_ns && !settings.skip_empty_polls));
}

SEC("raw_tp/sys_exit")
int syscall_left(__u64 *arguments)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->running.tid)
        return 0;
    /* Before the clock, so that the stores after it need not wait for their address. */
    struct record_head *entry = next_entry(here);
    __u64 end_ns = bpf_ktime_get_ns();
    __u64 start_ns = here->running.syscall_start_ns;

    if (RARELY(!start_ns || !is_plain(here, (long)arguments[1], end_ns - start_ns) ||
               !enqueue(here, entry, start_ns, end_ns)))
        leave_call(arguments, here, end_ns);
    else
        here->running.syscall_start_ns = 0;
    return 0;
}
