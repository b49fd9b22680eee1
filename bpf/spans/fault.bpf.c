/*
 * Page faults, and the reclaim and compaction that a traced thread does itself. No tracepoint ends
 * a fault, so the software perf events mark both ends, on every architecture.
 */
#include "spans/mapping.bpf.h"
#include "spans/target.bpf.h"

/* Of x86's error code. A fault in user mode always has a third bit set. */
#define FAULT_ON_MAPPED_PAGE 1
#define FAULT_ON_WRITE 2

#if defined(__TARGET_ARCH_x86)
SEC("raw_tp/page_fault_user")
int BPF_PROG(fault_raised, unsigned long address, void *registers, unsigned long code)
{
    struct cpu_state *here = this_cpu();

    if (here)
        here->running.fault_code = code;
    return 0;
}
#endif

/* Grows with each fault of NUMA balancing. */
static __always_inline __u32 count_numa_faults(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    unsigned long counts[2] = {0};

    if (bpf_core_field_exists(task->numa_faults_locality))
        bpf_core_read(counts, sizeof(counts), &task->numa_faults_locality);
    return counts[0] + counts[1];
}

/* The kernel counts the times that a fork write-protected the process's memory. */
static __always_inline bool has_forked(struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);

    return bpf_core_field_exists(mm->write_protect_seq) &&
           BPF_CORE_READ(mm, write_protect_seq.sequence);
}

/* The flag that says why the page faulted, or 0 if the evidence does not tell. */
static __always_inline __u16 reason_for(const struct record *record, struct activity *thread,
                                        __u8 code)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    bool anonymous = record->head.number > MAPPING_FILE;

    if (count_numa_faults() != thread->numa_faults)
        return RECORD_NUMA_HINT;
    if (record->head.flags & RECORD_MAJOR)
        return RECORD_FIRST_TOUCH;
    if (!code) {
        bool shares_pages =
            has_forked(task) || BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC;

        return anonymous && !shares_pages ? RECORD_FIRST_TOUCH : 0;
    }
    if (!(code & FAULT_ON_MAPPED_PAGE)) {
        thread->zero_pages += anonymous && !(code & FAULT_ON_WRITE);
        return RECORD_FIRST_TOUCH;
    }
    if (!anonymous || !(code & FAULT_ON_WRITE))
        return 0;
    /* A read of a fresh page maps the zero page, and the first write copies that. */
    if (thread->zero_pages) {
        thread->zero_pages--;
        return RECORD_FIRST_TOUCH;
    }
    return has_forked(task) ? RECORD_COPY_AFTER_FORK : 0;
}

SEC("perf_event")
int fault_started(struct bpf_perf_event_data *context)
{
    struct cpu_state *here = current_cpu();

    if (here && here->running.tid) {
        here->running.fault_address = context->addr;
        here->running.numa_faults = count_numa_faults();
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
    __u8 code = here->running.fault_code;
    here->running.fault_start_ns = 0;
    here->running.fault_code = 0;
    if (!worth_recording(record.head.start_ns, record.head.end_ns))
        return 0;
    describe_mapping(&record);
    record.head.flags |= reason_for(&record, &here->running, code);
    take_stack(context, &record.stack);
    emit(here, &record.head, sizeof(record));
    return 0;
}

SEC("perf_event")
int fault_ended_minor(struct bpf_perf_event_data *context)
{
    return end_fault(context, 0);
}

SEC("perf_event")
int fault_ended_major(struct bpf_perf_event_data *context)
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
    } else if (syscall_in_progress(current_task()) < 0) {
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

TRACE_RECLAIM(reclaim_direct, mm_vmscan_direct_reclaim, RECLAIM_DIRECT)
TRACE_RECLAIM(reclaim_cgroup, mm_vmscan_memcg_reclaim, RECLAIM_CGROUP)
TRACE_RECLAIM(reclaim_compaction, mm_compaction, RECLAIM_COMPACTION)
