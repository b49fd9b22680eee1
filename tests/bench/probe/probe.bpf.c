#include "types.h"

#include <bpf/bpf_helpers.h>

#include "probe.h"

#define MAX_CPUS 8192

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 opened_ns[MAX_CPUS];
__u32 counts_by_ns[BRACKET_COUNT][BRACKET_LONGEST_NS];

static __always_inline int open_bracket(void)
{
    __u64 *opened = &opened_ns[bpf_get_smp_processor_id() % MAX_CPUS];

    *opened = bpf_ktime_get_ns();
    return 0;
}

static __always_inline int close_bracket(enum bracket bracket)
{
    __u64 ns = bpf_ktime_get_ns() - opened_ns[bpf_get_smp_processor_id() % MAX_CPUS];

    if (ns < BRACKET_LONGEST_NS)
        counts_by_ns[bracket][ns]++;
    return 0;
}

SEC("tp_btf/irq_handler_entry")
int before_entry(void *context)
{
    return open_bracket();
}

SEC("tp_btf/irq_handler_entry")
int after_entry(void *context)
{
    return close_bracket(BRACKET_ENTRY);
}

SEC("tp_btf/irq_handler_exit")
int before_exit(void *context)
{
    return open_bracket();
}

SEC("tp_btf/irq_handler_exit")
int after_exit(void *context)
{
    return close_bracket(BRACKET_EXIT);
}
