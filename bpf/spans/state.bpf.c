#include "spans/state.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct span_settings settings = {0};
volatile struct span_targets targets = {0};
struct span_loss losses[SPAN_PARTICIPANTS] = {0};
struct span_query query = {0};

/*
 * Never attached. The kernel names its own functions, modules included, which spares reading
 * /proc/kallsyms and the privilege for it.
 */
SEC("raw_tp")
int answer_query(void *context)
{
    static const char format[] = "%ps";
    __u64 address = query.address;

    query.now_ns = bpf_ktime_get_ns();
    if (address)
        bpf_snprintf(query.symbol, sizeof(query.symbol), format, &address, sizeof(address));
    return 0;
}
