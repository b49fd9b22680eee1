/*
 * What each traced thread is in the middle of, when user space asks. A queued thread's record is
 * followed by that of the task in its way.
 */
#include "spans/phase.bpf.h"

static __always_inline void send(struct bpf_iter__task *context, struct record *record)
{
    if (record->head.start_ns && record->head.start_ns < record->head.end_ns)
        bpf_seq_write(context->meta->seq, record, sizeof(*record));
    *record = (struct record){0};
}

static __always_inline void describe_syscall(struct record *record, const struct activity *activity,
                                             __u32 cpu, __u64 now_ns)
{
    record->head = (struct record_head){.start_ns = activity->syscall_start_ns,
                                        .end_ns = now_ns,
                                        .tid = activity->tid,
                                        .number = activity->syscall,
                                        .cpu = cpu,
                                        .flags = activity->syscall_flags,
                                        .type = RECORD_SYSCALL,
                                        .participant = activity->participant};
    forget_stack(&record->stack);
}

SEC("iter/task")
int answer_open_spans(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;

    if (!task)
        return 0;
    __u32 cpu = task_cpu(task);
    struct cpu_state *there = other_cpu(cpu);
    struct thread *thread = find_thread(task);
    struct record record = {0};

    if (there && there->running.tid && there->occupant == task) {
        describe_syscall(&record, &there->running, cpu, bpf_ktime_get_ns());
        send(context, &record);
        return 0;
    }
    if (!there || !thread || thread->phase == THREAD_RUNNING)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    describe_phase(&record, thread, task, now_ns);
    send(context, &record);
    if (thread->phase == THREAD_QUEUED && describe_occupant(&record, there, cpu, now_ns))
        send(context, &record);
    describe_syscall(&record, &thread->activity, cpu, now_ns);
    send(context, &record);
    return 0;
}
