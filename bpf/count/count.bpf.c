/* Counts per thread in the kernel; nothing leaves it per event. This file follows threads' lives.
 */
#include "entries.bpf.h"
#include "interrupts.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile bool switch_has_state; /* as its fourth argument, from Linux 5.18 on */

static __always_inline int follow_fork(struct task_struct *child)
{
    if (find_thread(current_task()))
        find_or_adopt(child);
    return 0;
}

static __always_inline int follow_exec(void)
{
    struct task_struct *task = current_task();
    struct thread *thread = find_thread(task);

    if (thread) {
        struct count_identity *identity = bpf_map_lookup_elem(&identities, &thread->serial);

        if (identity)
            identify(task, identity);
    } else if (pid_at_exec && visible_pid(task) == pid_at_exec) {
        pid_at_exec = 0;
        settle_meters(0);
        adopt(task);
    }
    return 0;
}

/* Unlike sched_process_fork, this also sees the threads that io_uring makes. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *child)
{
    return follow_fork(child);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork_understudy, struct task_struct *child)
{
    return follow_fork(child);
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
    return follow_exec();
}

SEC("raw_tp/sched_process_exec")
int on_exec_understudy(void *context)
{
    return follow_exec();
}

SEC("raw_tp/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *comm)
{
    struct thread *thread = find_thread(task);
    struct count_identity *identity =
        thread ? bpf_map_lookup_elem(&identities, &thread->serial) : NULL;

    if (identity)
        bpf_probe_read_kernel_str(identity->comm, TASK_COMM_LEN, comm);
    return 0;
}

static __always_inline void count_switch(struct thread *thread, bool voluntary)
{
    struct count_key key =
        key_of(thread->serial, COUNT_SWITCH, voluntary ? COUNT_VOLUNTARY : COUNT_INVOLUNTARY, 0);

    add_to(&counts, &key, 1, false);
    open_frame(thread, LEVEL_OFF_CPU, &key, voluntary ? NO_HISTOGRAM : COUNT_HISTOGRAM_PREEMPT);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    bool preempted = (__u8)arguments[0];
    struct task_struct *previous = (void *)arguments[1];
    struct task_struct *next = (void *)arguments[2];
    /* A wake-up may already have changed the task's own field. */
    unsigned int previous_state = switch_has_state ? arguments[3] : task_state(previous);
    struct thread *thread = counted_thread(previous);

    count_deferred_nmis();
    switch_syscall_state(previous, thread);
    settle_meters(thread ? thread->serial : 0);
    if (previous_state == TASK_DEAD) {
        thread = find_thread(previous);
        if (thread)
            bury(previous, thread);
    } else if (thread) {
        count_switch(thread, !preempted && previous_state);
    }
    close_frame(next, LEVEL_OFF_CPU);
    return 0;
}

SEC("iter/task")
int adopt_process(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;

    /* An exiting task may be past its last switch, and would never be buried. */
    if (!task || task->flags & PF_EXITING || visible_pid(task) != pid_to_adopt)
        return 0;
    if (find_thread(task))
        return 0;
    struct thread *thread = find_or_adopt(task);
    barrier();
    if (thread && task_state(task) == TASK_DEAD)
        bury(task, thread);
    adopted_threads += thread != NULL;
    return 0;
}

static __always_inline int settle_running(void)
{
    struct thread *thread = counted_thread(current_task());

    count_deferred_nmis();
    settle_meters(thread ? thread->serial : 0);
    return 0;
}

/* A parent hears of an exit, and can stop the count, before the task's last switch. */
SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
    return settle_running();
}

/*
 * User space runs this on its own CPU. Reading the meters and switching must be one step: a timer
 * interrupt between the two reads the meters again, and adds the instructions that ran meanwhile.
 */
SEC("raw_tp")
int BPF_PROG(switch_counting, bool on)
{
    settle_running();
    counting = on;
    return 0;
}

/* User space runs this on each CPU when counting starts and stops. */
SEC("raw_tp")
int settle_cpu(void *context)
{
    return settle_running();
}
