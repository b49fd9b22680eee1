/* Writing records: no wake-ups, and every failure counted. */
#pragma once

#include "hidden_cost.h"
#include "spans/state.bpf.h"

static __always_inline void count_loss(__u8 participant, __u64 now_ns)
{
    struct span_loss *loss = &losses[participant % SPAN_PARTICIPANTS];

    if (!loss->first_ns)
        loss->first_ns = now_ns;
    loss->last_ns = now_ns;
    atomic_add(&loss->count, 1);
}

static __always_inline void count_untraced_thread(__u8 participant)
{
    atomic_add(&losses[participant % SPAN_PARTICIPANTS].untraced_threads, 1);
    count_loss(participant, bpf_ktime_get_ns());
}

/* A lost record counts once, and leaves every participant that it concerns incomplete. */
__noinline __weak int count_lost_record(__u32 concerned, __u64 end_ns)
{
    __u64 count = 1;

    for (int i = 0; i < SPAN_PARTICIPANTS; i++) {
        if (!(concerned & 1 << i))
            continue;
        if (!losses[i].first_ns)
            losses[i].first_ns = end_ns;
        losses[i].last_ns = end_ns;
        atomic_add(&losses[i].count, count);
        count = 0;
    }
    return 0;
}

/* Waiting threads that share a CPU can yield to each other a million times a second. */
static __always_inline bool is_poll(__u64 start_ns, __u64 end_ns)
{
    return end_ns - start_ns < settings.min_poll_ns;
}

/*
 * `call_ns` is the start of the syscall around the span, or 0. What happens in a long syscall
 * counts however short it is, or the syscall would get the blame for it.
 */
static __always_inline bool worth_recording(__u64 call_ns, __u64 start_ns, __u64 end_ns)
{
    __u64 from_ns = targets.recorded_from_ns;

    if (end_ns - start_ns >= from_ns)
        return true;
    if (targets.stopped || (end_ns - start_ns < settings.min_span_ns &&
                            end_ns - (call_ns ?: end_ns) < settings.min_span_ns))
        return false;
    if (from_ns == settings.min_span_ns)
        return true;
    struct cpu_state *here = this_cpu();
    if (here)
        atomic_add(&here->front.shed, 1);
    return false;
}

/* In a virtual machine, an event can cost `hidden_factor` times more than its tracepoints show. */
static __always_inline void note_omitted(struct cpu_state *here, __u64 ns, __u64 hidden_factor)
{
    __u64 hidden_ns = hidden_factor * ns;

    here->omitted_ns += ns + (hidden_ns < OVERHEAD_MOST_NS ? hidden_ns : OVERHEAD_MOST_NS);
}

/* `size` covers the head alone or a whole record. */
static __always_inline void emit(struct cpu_state *here, struct record_head *head, __u64 size)
{
    __u32 index = head->cpu;
    void *ring = bpf_map_lookup_elem(&rings, &index);

    if (!ring) {
        index = settings.shared_ring;
        ring = bpf_map_lookup_elem(&rings, &index);
    }
    atomic_add(&here->front.generated, 1);
    if (!ring || bpf_ringbuf_output(ring, head, size, BPF_RB_NO_WAKEUP))
        count_lost_record(head->queued_participants | !!head->tid << head->participant ?: 1,
                          head->end_ns);
}

static __always_inline void emit_record(struct cpu_state *here, struct record *record)
{
    if (worth_recording(here->running.syscall_start_ns, record->head.start_ns, record->head.end_ns))
        emit(here, &record->head, sizeof(*record));
}

/* The head of a span that ends now, on this CPU, in whatever runs on it. */
static __always_inline void fill_head(struct record_head *head, const struct cpu_state *here,
                                      enum record_type type, __u64 start_ns, __u64 end_ns)
{
    head->start_ns = start_ns;
    head->end_ns = end_ns;
    head->type = type;
    head->tid = here->running.tid;
    head->participant = here->running.participant;
    head->cpu = bpf_get_smp_processor_id();
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    return settings.in_root_namespace ? (__u32)BPF_CORE_READ(task, tgid)
                                      : task_pid_in(task, settings.pid_namespace);
}

/* For the bare address of a task. */
static __always_inline __u32 visible_tid_at(struct task_struct *task)
{
    return settings.in_root_namespace ? (__u32)BPF_CORE_READ(task, pid)
                                      : task_tid_in(task, settings.pid_namespace);
}

static __always_inline void describe_cgroup(struct record_cgroup *out, struct cgroup *cgroup)
{
    struct kernfs_node *folder = BPF_CORE_READ(cgroup, kn);

    bpf_probe_read_kernel_str(out->name, sizeof(out->name), BPF_CORE_READ(folder, name));
    out->id = BPF_CORE_READ(folder, id);
}

static __always_inline void describe_task(struct record_task *out, struct task_struct *task)
{
    bpf_core_read_str(out->comm, sizeof(out->comm), &task->comm);
    out->pid = visible_pid(task);
}

static __always_inline void take_stack(void *context, struct record_stack *out)
{
    if (!settings.stacks)
        return;
    out->kernel_id = (__s32)bpf_get_stackid(context, &stacks, 0);
    out->user_id = (__s32)bpf_get_stackid(context, &stacks, BPF_F_USER_STACK);
    out->pid = visible_pid(current_task());
}

static __always_inline void forget_stack(struct record_stack *out)
{
    out->kernel_id = out->user_id = SPAN_NO_STACK;
}
