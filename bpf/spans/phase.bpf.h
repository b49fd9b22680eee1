/* The records of a thread that is off its CPU, and of the task that runs there instead. */
#pragma once

#include "spans/emit.bpf.h"

struct signal_key {
    int process;
    int signal;
};

/* Who last sent each process each signal. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, struct signal_key);
    __type(value, struct record_task);
} senders __weak SEC(".maps");

static __always_inline void name_sender(struct record *record, int process, int signal)
{
    struct record_task *sender =
        bpf_map_lookup_elem(&senders, &(struct signal_key){process, signal});

    if (sender)
        record->task = *sender;
    else
        record->task = (struct record_task){0};
}

static __always_inline __u64 work_function_of(struct task_struct *task)
{
    if (!(BPF_CORE_READ(task, flags) & PF_WQ_WORKER))
        return 0;
    struct kthread *kthread = task_kthread(task);
    struct worker *worker = BPF_CORE_READ(kthread, data);
    return (__u64)BPF_CORE_READ(worker, current_func);
}

static __always_inline __u16 placement_of(struct task_struct *task, const struct cpu_state *there)
{
    /* Arithmetic alone, as each branch would double the verifier's work. */
    __u64 traced = (0ULL - there->running.tid) >> 63;
    __u64 pinned = ((__u64)BPF_CORE_READ(task, nr_cpus_allowed) - 2) >> 63;
    __u64 movable = (~BPF_CORE_READ(task, flags) & PF_NO_SETAFFINITY) / PF_NO_SETAFFINITY;

    return traced * RECORD_TRACED | pinned * RECORD_PINNED | movable * RECORD_MOVABLE;
}

static __always_inline void name_occupant(struct record *record, const struct cpu_state *there)
{
    struct task_struct *task = there->occupant;

    record->function = there->work_function ? there->work_function : work_function_of(task);
    describe_task(&record->task, task);
    forget_stack(&record->stack);
    if (!BPF_CORE_READ(task, pid)) {
        record->head.flags = RECORD_IDLE;
    } else if (BPF_CORE_READ(task, flags) & PF_KTHREAD) {
        struct kthread *kthread = task_kthread(task);

        record->head.flags = RECORD_KERNEL_THREAD;
        if (bpf_core_field_exists(kthread->full_name))
            bpf_probe_read_kernel_str(record->name, sizeof(record->name),
                                      BPF_CORE_READ(kthread, full_name));
    }
    record->head.flags |= placement_of(task, there);
}

/* Into a zeroed record. False if no traced thread has been queued behind anyone. */
static __always_inline bool describe_occupant(struct record *record, const struct cpu_state *there,
                                              __u32 cpu, __u64 now_ns)
{
    record->head = (struct record_head){.start_ns = there->occupant_since_ns,
                                        .end_ns = now_ns,
                                        .cpu = cpu,
                                        .type = RECORD_OCCUPANT,
                                        .queued_participants = queued_participants(there)};
    if (!record->head.queued_participants || !there->occupant || record->head.start_ns >= now_ns)
        return false;
    name_occupant(record, there);
    return true;
}

static __always_inline void name_throttler(struct record *record, __u64 throttler)
{
    struct task_group *group = (struct task_group *)throttler;

    if (!group || !bpf_core_field_exists(group->css))
        return;
    struct kernfs_node *folder = BPF_CORE_READ(group, css.cgroup, kn);

    bpf_probe_read_kernel_str(record->name, sizeof(record->name), BPF_CORE_READ(folder, name));
    record->address = BPF_CORE_READ(folder, id);
}

/* Into a record that is zeroed but for what a waker has said. */
static __always_inline void describe_phase(struct record *record, const struct thread *thread,
                                           struct task_struct *task, __u64 now_ns)
{
    record->head = (struct record_head){.start_ns = thread->since_ns,
                                        .end_ns = now_ns,
                                        .tid = thread->activity.tid,
                                        .number = thread->number,
                                        .cpu = thread->cpu,
                                        .flags = thread->flags,
                                        .type = thread->type,
                                        .participant = thread->activity.participant};
    record->address = thread->flags & RECORD_IN_FAULT ? thread->activity.fault_address : 0;
    record->stack = thread->stack;
    if (thread->type == RECORD_THROTTLED)
        name_throttler(record, thread->throttler);
    else if (thread->type == RECORD_STOPPED && thread->number > 0)
        name_sender(record, task->tgid, thread->number);
}
