#include "types.h"

#include <bpf/bpf_helpers.h>

#include "hold.h"

#define PACKET_OUTGOING 4
#define ROCE_OPCODE_OFFSET 42 /* behind the Ethernet, IPv4 and UDP headers */
#define LAST_REQUEST_OPCODE 0x0c
#define MAX_SPINS (1 << 23)

struct __sk_buff {
    __u32 len;
    __u32 pkt_type;
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct hold_order order;

static long is_due(__u32 spin, __u64 *due_ns)
{
    return bpf_ktime_get_ns() >= *due_ns;
}

static __always_inline void hold_if_ordered(void)
{
    __u64 now = bpf_ktime_get_ns();
    if (!order.length_ns || now < order.not_before_ns)
        return;
    __u64 due_ns = now + order.length_ns;
    order.length_ns = 0;
    bpf_loop(MAX_SPINS, is_due, &due_ns, 0);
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
