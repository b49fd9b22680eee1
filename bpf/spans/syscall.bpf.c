/* Syscalls of traced threads. These hooks run for every syscall on the host, so they do little. */
#include "spans/target.bpf.h"
#include "spans/turn.bpf.h"

#define EAGAIN 11

int end_handler(__u64 now_ns);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct syscall_queue);
} syscall_queues SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct record_head);
} queued_syscalls SEC(".maps");

static __always_inline void fill_syscall(struct record_head *head, const struct cpu_state *here,
                                         __u64 start_ns, __u64 end_ns)
{
    fill_head(head, here, RECORD_SYSCALL, start_ns, end_ns);
    head->number = here->running.syscall;
    head->flags = here->running.syscall_flags;
}

/* The kernel never runs a program twice at once on one CPU, even where it can preempt it. */
static __always_inline bool enqueue(const struct cpu_state *here, __u64 start_ns, __u64 end_ns)
{
    __u32 size = settings.syscall_queue_size;
    struct syscall_queue *queue =
        size ? bpf_map_lookup_elem(&syscall_queues, &(__u32){bpf_get_smp_processor_id()}) : NULL;

    if (!queue || queue->head >= queue->limit)
        return false;
    struct record_head *entry =
        bpf_map_lookup_elem(&queued_syscalls, &(__u32){queue->first + (queue->head & (size - 1))});

    if (!entry)
        return false;
    /* In place: a copy would have to wait for the narrow stores that made its source. */
    fill_syscall(entry, here, start_ns, end_ns);
    barrier();
    queue->head++;
    return true;
}

/* Apart, so that the usual way needs only a small stack frame. */
static __noinline void emit_syscall(void *context, struct cpu_state *here, __u64 start_ns,
                                    __u64 end_ns)
{
    struct record record = {};

    fill_syscall(&record.head, here, start_ns, end_ns);
    take_stack(context, &record.stack);
    if (settings.stacks)
        emit(here, &record.head, sizeof(record));
    else
        emit(here, &record.head, sizeof(record.head));
}

SEC("raw_tp/sys_enter")
int BPF_PROG(syscall_entered, void *registers, long number)
{
    struct task_struct *task = current_task();
    struct cpu_state *here = cpu_of_current(task);

    if (!here || !here->running.tid)
        return 0;
    /* First, since the processor does the rest while it waits for the clock. */
    __u64 now_ns = bpf_ktime_get_ns();

    here->running.fault_start_ns = 0; /* a fault that failed has no end */
    here->running.syscall = (int)number;
    here->running.syscall_flags = task_in_compat_syscall(task) ? RECORD_COMPAT : 0;
    here->running.ready_ns = 0;
    barrier();
    here->running.syscall_start_ns = now_ns;
    if (here->running.handler_start_ns &&
        class_of_call(number, here->running.syscall_flags) == CALL_SIGRETURN)
        end_handler(now_ns);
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

SEC("raw_tp/sys_exit")
int BPF_PROG(syscall_left, void *registers, long result)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->running.tid)
        return 0;
    __u64 start_ns = here->running.syscall_start_ns;

    /* A new child, and a call that seccomp refused, leave without having entered. */
    if (!start_ns) {
        if (follows_turns())
            leave_unseen_call();
        return 0;
    }
    __u64 end_ns = bpf_ktime_get_ns();
    enum call_class class = follows_turns()
                                ? class_of_call(here->running.syscall, here->running.syscall_flags)
                                : CALL_OTHER;
    bool is_reported = call_bears_on_turns(class) && report_wait_call(class, end_ns);

    here->running.syscall_start_ns = 0;
    if ((is_reported && !settings.stacks) || (settings.skip_empty_polls && result == -EAGAIN) ||
        (is_poll(start_ns, end_ns) && (!result || result == -EAGAIN)) ||
        !worth_recording(start_ns, end_ns))
        return 0;
    if (!enqueue(here, start_ns, end_ns))
        emit_syscall(ctx, here, start_ns, end_ns);
    return 0;
}
