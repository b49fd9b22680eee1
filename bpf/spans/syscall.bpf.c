/* Syscalls of traced threads. These hooks run for every syscall on the host, so they do little. */
#include "spans/target.bpf.h"

SEC("raw_tp/sys_enter")
int BPF_PROG(syscall_entered, void *registers, long number)
{
    struct task_struct *task = current_task();
    struct cpu_state *here = cpu_of_current(task);

    if (!here || !here->running.tid)
        return 0;
    here->running.fault_start_ns = 0; /* a fault that failed has no end */
    here->running.syscall = (int)number;
    here->running.syscall_flags = task_in_compat_syscall(task) ? RECORD_COMPAT : 0;
    here->running.syscall_start_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp/sys_exit")
int syscall_left(void *context)
{
    struct cpu_state *here = this_cpu();

    /* A new child, and a call that seccomp refused, leave without having entered. */
    if (!here || !here->running.syscall_start_ns)
        return 0;
    struct record_head head = {.number = here->running.syscall,
                               .flags = here->running.syscall_flags};
    fill_head(&head, here, RECORD_SYSCALL, here->running.syscall_start_ns, bpf_ktime_get_ns());
    here->running.syscall_start_ns = 0;
    if (!worth_recording(head.start_ns, head.end_ns))
        return 0;
    if (settings.stacks) {
        struct record record = {.head = head};

        take_stack(context, &record.stack);
        emit(here, &record.head, sizeof(record));
    } else {
        emit(here, &head, sizeof(head));
    }
    return 0;
}
