/* Why the timer that is waking a thread came late. This runs inside its callback. */
#pragma once

#include "spans/sleep.bpf.h"

#define NOTABLE_LATENESS_NS 10000
#define X86_STI 0xfb
#define X86_POPF 0x9d
#define EACH_BYTE 0x0101010101010101ULL

/*
 * An interrupt that had to wait lands just behind the instruction that lets it in. One that
 * lands elsewhere was late for another reason, such as a hypervisor.
 */
static __always_inline bool landed_where_interrupts_came_on(struct cpu_state *here)
{
#if defined(__TARGET_ARCH_x86)
    struct pt_regs *registers = (void *)cpu_variable(here, settings.interrupted_registers_offset);
    char *next = NULL;
    __u64 before = 0;

    bpf_probe_read_kernel(&next, sizeof(next), &registers->ip);
    if ((long)next >= 0 || bpf_probe_read_kernel(&before, sizeof(before), next - sizeof(before)))
        return false;
    __u64 differences = before ^ X86_STI * EACH_BYTE;

    return (differences - EACH_BYTE) & ~differences & EACH_BYTE << 7 || before >> 56 == X86_POPF;
#else
    return false;
#endif
}

static __always_inline bool hold(struct record_timer *timer, __u64 from_ns, __u64 to_ns)
{
    from_ns = from_ns > timer->latest_ns ? from_ns : timer->latest_ns;
    if (to_ns < from_ns + NOTABLE_LATENESS_NS ||
        to_ns - from_ns < timer->held_to_ns - timer->held_from_ns)
        return false;
    timer->held_from_ns = from_ns;
    timer->held_to_ns = to_ns;
    return true;
}

/* At a switch: keeps the turn that is ending, unless a longer one was only just before. */
static __always_inline void note_turn(struct cpu_state *here, struct task_struct *task,
                                      __u64 now_ns)
{
    struct past_turn *kept = &here->long_turn;

    if (!task->pid || !here->switched_ns ||
        now_ns - here->switched_ns + now_ns - kept->end_ns < kept->end_ns - kept->start_ns)
        return;
    kept->start_ns = here->switched_ns;
    kept->end_ns = now_ns;
    describe_task(&kept->task, task);
}

static __always_inline void describe_late_timer(void *context, struct cpu_state *here)
{
    const struct interrupt *own = &here->hard;
    const struct past_interrupt *last = &here->last_hard;
    struct record_timer *timer = &here->woken.timer;
    struct record_holder *holder = &here->woken.holder;
    struct task_struct *task = current_task();

    if (here->woken.ended_by != ENDED_BY_TIMER)
        return;
    /* PREEMPT_RT runs a normal task's timers in a thread, which has to wait for its CPU. */
    if (!own->active && hold(timer, here->long_turn.start_ns, here->long_turn.end_ns))
        *holder = (struct record_holder){.task = here->long_turn.task, .type = RECORD_WAIT};
    if (!own->start_ns)
        return;
    timer->interrupt_ns = own->start_ns;
    here->woken.record.function = own->callback;
    if (own->longest_callback && hold(timer, own->start_ns, own->callback_start_ns))
        *holder = (struct record_holder){own->longest_callback, .number = VECTOR_LOCAL_TIMER,
                                         .type = RECORD_VECTOR};
    if (hold(timer, last->start_ns, last->end_ns)) {
        *holder =
            (struct record_holder){last->callback, .number = last->number, .type = last->type};
        bpf_probe_read_kernel_str(holder->task.comm, sizeof(holder->task.comm), last->name);
    }
    if (!TASK_FIELD(task, pid) || !landed_where_interrupts_came_on(here) ||
        !hold(timer, last->end_ns, own->start_ns))
        return;
    *holder = (struct record_holder){.type = RECORD_OCCUPANT};
    describe_task(&holder->task, task);
    if (bpf_get_stack(context, here->place, sizeof(here->place), 0) > 0)
        holder->place = keep_place();
}
