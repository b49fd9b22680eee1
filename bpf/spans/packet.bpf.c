/*
 * A packet to the same host is received in a softirq on top of the task that sent it. Such a
 * softirq acts for that task, unlike any other interrupt.
 */
#include "spans/context.bpf.h"

/* Loopback and veth devices hand their packets over here. */
SEC("raw_tp/netif_rx")
int BPF_PROG(packet_queued, struct sk_buff *packet)
{
    struct cpu_state *here = this_cpu();

    if (!here || here->hard.active)
        return 0;
    if (!here->soft.active) {
        if (TASK_FIELD(current_task(), flags) & PF_KTHREAD)
            return 0;
        here->packet.timer_function = 0;
    } else if (here->soft.timer_function) {
        here->packet.timer_function = here->soft.timer_function;
    } else if (!here->packet.is_being_received) {
        return 0; /* otherwise it answers or forwards a local one */
    }
    here->packet.device = BPF_CORE_READ(packet, dev);
    return 0;
}

SEC("raw_tp/netif_receive_skb")
int BPF_PROG(packet_received, struct sk_buff *packet)
{
    struct cpu_state *here = this_cpu();

    if (here && here->packet.device)
        here->packet.is_being_received = here->packet.device == BPF_CORE_READ(packet, dev);
    return 0;
}
