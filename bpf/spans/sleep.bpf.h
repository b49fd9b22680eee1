/* What a sleep waited for, and what ended it. These run with interrupts off. */
#pragma once

#include "spans/files.bpf.h"

/* Kernel stacks of sleeps, by their hash. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, SPAN_PLACE_DEPTH * sizeof(__u64));
} places __weak SEC(".maps");

/* Files this CPU's `place`, and returns its id. */
__u32 keep_place(void);
/* For the current task, which is traced and about to sleep in a syscall of this class. */
int note_socket(__u32 class);
/* These two fill this CPU's `woken`, in this order. */
int describe_waker(__u32 actor, __u64 now_ns);
int describe_sleep(__u64 task, __u64 registers, __u32 class);

static __always_inline bool awaits_io(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED((struct task_struct___sleep *)task, in_iowait);
}

/*
 * A stack takes a microsecond. The usual waits are known by their syscall, and another thread's
 * wait for I/O by the request that ends it.
 */
static __always_inline __u32 take_place(void *context, struct cpu_state *here,
                                        struct task_struct *task, enum call_class class)
{
    unsigned state = task_state(task);

    if (state & TASK_UNINTERRUPTIBLE) {
        if (state & TASK_NOLOAD || (!here->running.tid && awaits_io(task)))
            return 0;
    } else if (task->flags & PF_KTHREAD || (class != CALL_OTHER && class != CALL_ON_FILE) ||
               settings.skip_sleeps) {
        return 0;
    }
    return bpf_get_stack(context, here->place, sizeof(here->place), 0) > 0 ? keep_place() : 0;
}
