/* Who sent an IPI. The sender leaves its name with the receiving CPU. */
#include "spans/context.bpf.h"
#include "spans/interrupt.bpf.h"

static __always_inline void sign(void *context, struct ipi_sender *sender)
{
    struct cpu_state *here = this_cpu();

    /* An interrupt sends on nobody's behalf, least of all that of the task it interrupted. */
    sender->known = false;
    if (!here || current_actor(context, here) == ACTOR_INTERRUPT)
        return;
    describe_task(&sender->task, current_task());
    take_stack(context, &sender->stack);
    sender->known = true;
}

SEC("raw_tp/csd_queue_cpu")
int BPF_PROG(cross_call_queued, unsigned int cpu)
{
    struct cpu_state *receiver = other_cpu(cpu);

    if (receiver && cpu_matters(receiver))
        sign(ctx, &receiver->call_sender);
    return 0;
}

SEC("raw_tp/ipi_send_cpu")
int BPF_PROG(ipi_sent, unsigned int cpu, unsigned long call_site, void *callback)
{
    struct cpu_state *receiver = callback ? NULL : other_cpu(cpu);

    if (receiver && cpu_matters(receiver))
        sign(ctx, &receiver->reschedule_sender);
    return 0;
}

#if defined(__TARGET_ARCH_x86)
static struct ipi_sender flush_sender;
static __u64 flush_sender_mm;

/* For kernels without the two tracepoints above, which can still tell of TLB shootdowns. */
SEC("raw_tp/tlb_flush")
int BPF_PROG(tlb_flushed, int reason)
{
    if (reason != TLB_REMOTE_SEND_IPI && reason != TLB_REMOTE_SHOOTDOWN)
        return 0;
    __u64 mm = (__u64)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
    struct cpu_state *here = this_cpu();

    if (reason == TLB_REMOTE_SEND_IPI) {
        sign(ctx, &flush_sender);
        flush_sender_mm = mm;
    } else if (here && here->hard.start_ns) {
        interrupt_switch_callback(&here->hard, FUNCTION_TLB_FLUSH, here->hard.start_ns);
        if (flush_sender.known && flush_sender_mm == mm)
            here->hard.source = flush_sender.task;
    }
    return 0;
}
#endif
