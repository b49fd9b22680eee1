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
    if (!cpu_matters(here))
        return;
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
            interrupt->longest_callback = interrupt->callback;
        }
    }
    interrupt->callback = next;
    interrupt->callback_start_ns = now_ns;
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
    if (!worth_recording(start_ns, now_ns))
        return;
    struct record record = {.task = interrupt->source, .stack = interrupt->stack};
    interrupt_switch_callback(interrupt, 0, now_ns);
    fill_head(&record.head, here, interrupt->type, start_ns, now_ns);
    record.head.number = interrupt->number;
    record.head.queued_participants = queued_participants(here);
    record.function = interrupt->longest_callback;
    if (interrupt->name)
        bpf_probe_read_kernel_str(record.name, sizeof(record.name), interrupt->name);
    if (record.stack.kernel_id == SPAN_NO_STACK)
        take_stack(context, &record.stack);
    if (record.head.tid || record.head.queued_participants)
        emit(here, &record.head, sizeof(record));
}
