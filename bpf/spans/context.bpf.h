/* Whether the current task or an interrupt is acting, also where no tracepoint has told of one. */
#pragma once

#include "spans/state.bpf.h"

/* In the preempt count: a softirq is being served, or any bit above the softirqs' is set. */
#define NOT_PLAIN_TASK_MASK 0x7fff0100

enum actor {
    ACTOR_TASK,
    ACTOR_INTERRUPT,
    ACTOR_UNKNOWN,
};

/* Kernels differ in what the high bits mean, so the count can only rule an interrupt out. */
static __always_inline bool count_rules_out_interrupt(struct task_struct *task)
{
    __u32 count = 0;

    if (!settings.preempt_count_offset || !bpf_core_field_exists(task->se.cfs_rq->rq))
        return false;
    char *run_queue = BPF_CORE_READ(task, se.cfs_rq, rq);
    return run_queue &&
           !bpf_probe_read_kernel(&count, sizeof(count),
                                  run_queue + settings.preempt_count_offset) &&
           !(count & NOT_PLAIN_TASK_MASK);
}

/* The irq source may be off, and some vectors, such as Hyper-V's, have no tracepoint. */
static __always_inline enum actor current_actor(void *context, struct cpu_state *here)
{
    struct task_struct *task = current_task();
    struct pt_regs *entry = task_registers(task);

    if (innermost_interrupt(here) || !TASK_FIELD(task, pid) || !on_task_stack(task, entry, context))
        return ACTOR_INTERRUPT;
#if defined(__TARGET_ARCH_x86)
    /* An interrupt of user mode stays on the task's stack, where it looks like a page fault. */
    if (syscall_in(entry) == -1 && !count_rules_out_interrupt(task))
        return ACTOR_UNKNOWN;
#endif
    return ACTOR_TASK;
}
