/* Opening and closing an interrupt's span, and finding the callback that took most of it. */
#pragma once

#include "spans/target.bpf.h"

static __always_inline void interrupt_open(struct cpu_state *here, struct interrupt *interrupt,
                                           enum record_type type, int number)
{
    /* Kept on every CPU: a waker or an IPI's sender is only the current task outside these. */
    interrupt->active = true;
    interrupt->type = type;
    interrupt->number = number;
    interrupt->name = NULL;
    interrupt->opened_by = 0;
    interrupt->start_ns = 0;
    interrupt->hrtimer = NULL;
    interrupt->timer_function = 0;
    interrupt->completes_request = false;
    if (!cpu_matters(here) && !settings.times_every_interrupt)
        return;
    interrupt->due_ns = interrupt->longest_due_ns = interrupt->tick_due_ns = 0;
    interrupt->in_user_mode = 0;
    interrupt->steal_ns = cpu_variable(here, settings.steal_offset);
    interrupt->stolen_before_ns = interrupt->steal_ns - here->steal_ns;
    here->steal_ns = interrupt->steal_ns;
    interrupt->callback = interrupt->streak_callback = interrupt->longest_callback = 0;
    interrupt->longest_ns = 0;
    interrupt->source.comm[0] = '\0';
    interrupt->source.pid = 0;
    forget_stack(&interrupt->stack);
    interrupt->start_ns = bpf_ktime_get_ns();
}

/* Ends the callback in progress and starts `next`, if not 0. Like callbacks in a row add up. */
static __always_inline void interrupt_switch_callback(struct interrupt *interrupt, __u64 next,
                                                      __u64 now_ns)
{
    if (interrupt->callback) {
        if (interrupt->callback != interrupt->streak_callback)
            interrupt->streak_ns = 0;
        interrupt->streak_callback = interrupt->callback;
        interrupt->streak_ns += now_ns - interrupt->callback_start_ns;
        if (interrupt->streak_ns >= interrupt->longest_ns) {
            interrupt->longest_ns = interrupt->streak_ns;
            /* A late tick can fall due again while it runs. */
            if (interrupt->longest_callback != interrupt->callback)
                interrupt->longest_due_ns = interrupt->due_ns;
            interrupt->longest_callback = interrupt->callback;
        }
    }
    interrupt->callback = next;
    interrupt->callback_start_ns = now_ns;
}

/* On x86, only an interrupt of user mode stays on the task's own stack. */
static __always_inline bool interrupted_user_mode(void *context, const struct cpu_state *here)
{
    struct task_struct *task = current_task();

#if defined(__TARGET_ARCH_x86)
    return !here->soft.active && on_task_stack(task, task_registers(task), context);
#else
    return !here->soft.active && !here->running.fault_start_ns && syscall_in_progress(task) < 0;
#endif
}

/*
 * When the tick was due, if it came late for a traced thread; else 0. Where the BTF does not tell
 * which timer the tick is, user space can still know the one that took longest by its name.
 */
static __always_inline __u64 late_since(const struct cpu_state *here,
                                        const struct interrupt *interrupt, __u64 start_ns)
{
    __u64 due_ns = interrupt->tick_due_ns ?: interrupt->longest_due_ns;

    if (!due_ns || !here->running.tid)
        return 0;
    due_ns = due_ns > here->switched_ns ? due_ns : here->switched_ns;
    return due_ns + SHORTEST_STALL_NS <= start_ns ? due_ns : 0;
}

static __always_inline void interrupt_close(void *context, struct cpu_state *here,
                                            struct interrupt *interrupt)
{
    __u64 start_ns = interrupt->start_ns;

    interrupt->active = false;
    interrupt->start_ns = 0;
    if (!start_ns)
        return;
    __u64 now_ns = bpf_ktime_get_ns();

    interrupt_switch_callback(interrupt, 0, now_ns);
    if (settings.times_every_interrupt && interrupt == &here->hard)
        here->last_hard = (struct past_interrupt){
            start_ns,          now_ns,         interrupt->longest_callback, interrupt->name,
            interrupt->number, interrupt->type};
    if (!cpu_matters(here))
        return;
    __u64 due_ns = late_since(here, interrupt, start_ns);
    if (!worth_recording(here->running.syscall_start_ns, due_ns ?: start_ns, now_ns)) {
        note_omitted(here, now_ns - start_ns,
                     interrupt == &here->soft ? 0 : HIDDEN_INTERRUPT_FACTOR);
        return;
    }
    struct record record = {
        .task = interrupt->source, .stack = interrupt->stack, .address = due_ns};
    fill_head(&record.head, here, interrupt->type, start_ns, now_ns);
    record.head.number = interrupt->number;
    record.head.queued_participants = queued_participants(here);
    record.function = interrupt->longest_callback;
    record.head.flags = interrupt->in_user_mode | (interrupt->tick_due_ns ? RECORD_RAN_TICK : 0);
    record.delay.stolen_before_ns = interrupt->stolen_before_ns;
    if (now_ns - start_ns >= SHORTEST_STALL_NS)
        record.delay.stolen_ns = cpu_variable(here, settings.steal_offset) - interrupt->steal_ns;
    if (interrupt->name)
        bpf_probe_read_kernel_str(record.name, sizeof(record.name), interrupt->name);
    if (record.stack.kernel_id == SPAN_NO_STACK)
        take_stack(context, &record.stack);
    emit(here, &record.head, sizeof(record));
}

/* When a timer is to expire at the latest, on the monotonic clock. */
static __always_inline __u64 timer_latest_ns(struct hrtimer *timer)
{
    return BPF_CORE_READ(timer, node.expires) - BPF_CORE_READ(timer, base, offset);
}
