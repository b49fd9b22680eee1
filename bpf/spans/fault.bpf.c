/*
 * Page faults, and the reclaim and compaction that a traced thread does itself. No tracepoint ends
 * a fault, so the software perf events mark both ends, on every architecture.
 */
#include "spans/mapping.bpf.h"
#include "spans/target.bpf.h"

SEC("perf_event")
int fault_started(struct bpf_perf_event_data *context)
{
    struct cpu_state *here = current_cpu();

    if (here && here->running.tid) {
        here->running.fault_address = context->addr;
        here->running.fault_start_ns = bpf_ktime_get_ns();
    }
    return 0;
}

static __always_inline int end_fault(void *context, __u16 flags)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->running.fault_start_ns)
        return 0;
    struct record record = {.head.flags = flags, .address = here->running.fault_address};
    fill_head(&record.head, here, RECORD_FAULT, here->running.fault_start_ns, bpf_ktime_get_ns());
    here->running.fault_start_ns = 0;
    if (!worth_recording(record.head.start_ns, record.head.end_ns))
        return 0;
    describe_mapping(&record);
    take_stack(context, &record.stack);
    emit(here, &record.head, sizeof(record));
    return 0;
}

SEC("perf_event")
int minor_fault_ended(struct bpf_perf_event_data *context)
{
    return end_fault(context, 0);
}

SEC("perf_event")
int major_fault_ended(struct bpf_perf_event_data *context)
{
    return end_fault(context, RECORD_MAJOR);
}

static __always_inline int begin_reclaim(void)
{
    struct cpu_state *here = this_cpu();

    if (here && here->running.tid)
        here->running.reclaim_start_ns = bpf_ktime_get_ns();
    return 0;
}

static __always_inline int end_reclaim(void *context, enum reclaim which)
{
    struct cpu_state *here = this_cpu();

    if (!here || !here->running.reclaim_start_ns)
        return 0;
    struct record record = {.head.number = which};
    fill_head(&record.head, here, RECORD_RECLAIM, here->running.reclaim_start_ns,
              bpf_ktime_get_ns());
    here->running.reclaim_start_ns = 0;
    if (here->running.fault_start_ns) {
        record.head.flags = RECORD_IN_FAULT;
        record.address = here->running.fault_address;
    } else if (syscall_in_progress(bpf_get_current_task_btf()) < 0) {
        record.head.flags = RECORD_IN_FAULT; /* memory.high is enforced on the way back from one */
    }
    take_stack(context, &record.stack);
    emit_record(here, &record);
    return 0;
}

#define TRACE_RECLAIM(name, tracepoint, which)                                                     \
    SEC("raw_tp/" #tracepoint "_begin")                                                            \
    int name##_began(void *context)                                                                \
    {                                                                                              \
        return begin_reclaim();                                                                    \
    }                                                                                              \
    SEC("raw_tp/" #tracepoint "_end")                                                              \
    int name##_ended(void *context)                                                                \
    {                                                                                              \
        return end_reclaim(context, which);                                                        \
    }

TRACE_RECLAIM(reclaim, mm_vmscan_direct_reclaim, RECLAIM_DIRECT)
TRACE_RECLAIM(cgroup_reclaim, mm_vmscan_memcg_reclaim, RECLAIM_CGROUP)
TRACE_RECLAIM(compaction, mm_compaction, RECLAIM_COMPACTION)
