#include "spans/state.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct span_settings settings = {0};
volatile struct span_targets targets = {0};
struct span_loss losses[SPAN_PARTICIPANTS] = {0};
struct span_query query = {0};

/* Never attached: user space runs it to compare the clocks. */
SEC("raw_tp")
int answer_time(void *context)
{
    query.now_ns = bpf_ktime_get_ns();
    return 0;
}

/*
 * The kernel names its own functions, modules included, which spares reading /proc/kallsyms and the
 * privilege for it. Before Linux 5.13 only an iterator can ask, and only with %pB, which names the
 * address before the one given. User space reads no more than the first answer.
 */
SEC("iter/bpf_map")
int answer_name(struct bpf_iter__bpf_map *context)
{
    static const char format[] = "%pB";
    __u64 address = query.address + 1;

    bpf_seq_printf(context->meta->seq, format, sizeof(format), &address, sizeof(address));
    return 0;
}
