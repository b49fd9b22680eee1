#include "types.h"

#include <bpf/bpf_helpers.h>

#include "hold.h"

#define PACKET_OUTGOING 4
#define ROCE_OPCODE_OFFSET 42 /* behind the Ethernet, IPv4 and UDP headers */
#define LAST_REQUEST_OPCODE 0x0c
#define SPINS 200 /* at each of three levels */

struct __sk_buff {
    __u32 len;
    __u32 pkt_type;
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct hold_order order;

/* Linux 5.10 has no bpf_loop(), but it verifies a global function only once. */
__noinline int spin_briefly(__u64 due_ns)
{
    for (int i = 0; i < SPINS; i++)
        if (bpf_ktime_get_ns() >= due_ns)
            return true;
    return false;
}

__noinline int spin_longer(__u64 due_ns)
{
    for (int i = 0; i < SPINS; i++)
        if (spin_briefly(due_ns))
            return true;
    return false;
}

static __always_inline void hold_if_ordered(void)
{
    __u64 now = bpf_ktime_get_ns();
    if (!order.length_ns || now < order.not_before_ns)
        return;
    __u64 due_ns = now + order.length_ns;
    order.length_ns = 0;
    for (int i = 0; i < SPINS && !spin_longer(due_ns); i++)
        continue;
    order.start_ns = now;
    order.end_ns = bpf_ktime_get_ns();
}

/* Acknowledgements pass, because the loop does not always wait for them. */
SEC("socket")
int hold_packet(struct __sk_buff *packet)
{
    __u8 opcode = 0;
    if (packet->pkt_type == PACKET_OUTGOING &&
        !bpf_skb_load_bytes(packet, ROCE_OPCODE_OFFSET, &opcode, 1) &&
        opcode <= LAST_REQUEST_OPCODE)
        hold_if_ordered();
    return 0;
}

SEC("raw_tp")
int hold_tracepoint(void *context)
{
    if (bpf_get_smp_processor_id() == order.cpu)
        hold_if_ordered();
    return 0;
}

/* A backtrace passes this with each line, so the window covers it and not the spin alone. */
SEC("raw_tp/console")
int hold_printing(void *context)
{
    if (bpf_get_smp_processor_id() != order.cpu)
        return 0;
    hold_if_ordered();
    if (order.end_ns)
        order.end_ns = bpf_ktime_get_ns();
    return 0;
}
