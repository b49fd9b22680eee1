/* Times function calls between a uprobe and its uretprobe. */
#include "compat.bpf.h"

#include "call_record.h"

#if defined(__TARGET_ARCH_x86)
#define POPPED_BY_RETURN 8
#else
#define POPPED_BY_RETURN 0
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 pid_namespace;
__u64 lost_calls;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, CALLS_MAX_OPEN);
    __type(key, struct open_call);
    __type(value, __u64);
} open_calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, 1 << 16);
        });
} call_rings SEC(".maps");

static __always_inline struct open_call call_at(struct pt_regs *registers, __u64 popped)
{
    return (struct open_call){.stack_pointer = PT_REGS_SP(registers) - popped,
                              .kernel_tid = (__u32)bpf_get_current_pid_tgid(),
                              .function = (__u32)bpf_get_attach_cookie(registers)};
}

SEC("uprobe")
int call_entered(struct pt_regs *registers)
{
    struct open_call call = call_at(registers, 0);
    __u64 now = bpf_ktime_get_ns();

    if (bpf_map_update_elem(&open_calls, &call, &now, BPF_ANY))
        __sync_fetch_and_add(&lost_calls, 1);
    return 0;
}

SEC("uretprobe")
int call_returned(struct pt_regs *registers)
{
    struct call_record record = {.end_ns = bpf_ktime_get_ns()};
    struct open_call call = call_at(registers, POPPED_BY_RETURN);
    const __u64 *start_ns = bpf_map_lookup_elem(&open_calls, &call);
    void *ring = bpf_map_lookup_elem(&call_rings, &(__u32){0});

    if (!start_ns)
        return 0;
    record.start_ns = *start_ns;
    record.function = call.function;
    record.tid = task_tid_in((struct task_struct *)bpf_get_current_task(), pid_namespace);
    record.cpu = bpf_get_smp_processor_id();
    if (!ring || bpf_ringbuf_output(ring, &record, sizeof(record), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_calls, 1);
    bpf_map_delete_elem(&open_calls, &call);
    return 0;
}
