/* Who sends each signal, and the time that a traced thread spends in a handler. */
#include "spans/context.bpf.h"
#include "spans/phase.bpf.h"

#define SIG_IGN 1

SEC("tp_btf/signal_generate")
int BPF_PROG(signal_sent, int signal, void *information, struct task_struct *task)
{
    struct cpu_state *here = this_cpu();
    struct record_task sender = {0};

    if (!here)
        return 0;
    if (current_actor(ctx, here) == ACTOR_TASK)
        describe_task(&sender, current_task());
    else if (here->hard.active && here->hard.hrtimer)
        sender = (struct record_task){.comm = "a timer"};
    bpf_map_update_elem(&senders, &(struct signal_key){task->tgid, signal}, &sender, BPF_ANY);
    return 0;
}

/* Of nested handlers only the inner one counts. One that is left by longjmp never does. */
SEC("raw_tp/signal_deliver")
int BPF_PROG(handler_started, int signal, void *information, struct k_sigaction *action)
{
    struct cpu_state *here = this_cpu();

    if (here && here->running.tid && (__u64)BPF_CORE_READ(action, sa.sa_handler) > SIG_IGN) {
        here->running.signal = signal;
        here->running.handler_start_ns = bpf_ktime_get_ns();
    }
    return 0;
}

__noinline int end_handler(__u64 now_ns)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->running.handler_start_ns)
        return 0;
    struct record record = {.head.number = here->running.signal};

    fill_head(&record.head, here, RECORD_SIGNAL, here->running.handler_start_ns, now_ns);
    here->running.handler_start_ns = 0;
    name_sender(&record, TASK_FIELD(current_task(), tgid), record.head.number);
    forget_stack(&record.stack);
    emit_record(here, &record);
    return 0;
}
