/* Keeps the set of targets true as tasks come and go. */
#include "spans/target.bpf.h"

#include "spans/turn.bpf.h"

static __always_inline bool is_target_cgroup(__u64 id)
{
    return bpf_map_lookup_elem(&participant_of, &(struct target_key){(__u32)id, TARGET_CGROUP});
}

__noinline int under_target_cgroup(__u64 task)
{
    return task_under_cgroup((struct task_struct *)task, is_target_cgroup);
}

static __always_inline void count_missed_switch(struct cpu_state *here, __u8 participant,
                                                __u64 since_ns)
{
    struct span_loss *loss = &losses[participant % SPAN_PARTICIPANTS];

    if (since_ns && (!loss->first_ns || since_ns < loss->first_ns))
        loss->first_ns = since_ns;
    atomic_add(&loss->missed_switches, 1);
    atomic_add(&here->front.generated, 1);
    count_loss(participant, bpf_ktime_get_ns());
}

/* Nothing tells when the switch was, so the spans that it would have ended are lost. */
static __always_inline void give_up_on_switch(struct cpu_state *here, struct task_struct *task)
{
    struct thread *thread = find_thread(task);

    if (here->running.tid)
        count_missed_switch(here, here->running.participant, 0);
    here->running = (struct activity){0};
    if (!thread || thread->phase == THREAD_RUNNING)
        return;
    leave_queue(thread);
    thread->phase = THREAD_RUNNING;
    count_missed_switch(here, thread->activity.participant, thread->since_ns);
}

__noinline int refresh_running(void)
{
    struct task_struct *task = current_task();
    struct cpu_state *here = this_cpu();

    if (!here)
        return 0;
    if (here->occupant && (__u64)here->occupant != bpf_get_current_task())
        give_up_on_switch(here, task);
    identify_running(here, task);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_child, struct task_struct *parent, struct task_struct *child)
{
    if (!targets.has_processes || child->pid != child->tgid)
        return 0;
    struct target_key key = {visible_pid(parent), TARGET_PROCESS};
    __u32 *participant = bpf_map_lookup_elem(&participant_of, &key);
    if (!participant)
        return 0;
    key.id = visible_pid(child);
    if (bpf_map_update_elem(&participant_of, &key, participant, BPF_ANY))
        count_untraced_thread(*participant);
    return 0;
}

/* An id that is freed may come back as a stranger's. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(forget_target, struct task_struct *task)
{
    struct task_struct___family *family = (void *)task;

    if (follows_turns())
        report_thread_gone();
    if (targets.has_threads)
        bpf_map_delete_elem(&participant_of,
                            &(struct target_key){visible_tid(task), TARGET_THREAD});
    if (targets.has_processes && BPF_CORE_READ(family, signal, live.counter) == 0)
        bpf_map_delete_elem(&participant_of,
                            &(struct target_key){visible_pid(task), TARGET_PROCESS});
    return 0;
}
