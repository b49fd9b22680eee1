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

/* Who last forked with each address space, as parent or child. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u64);
    __type(value, struct record_task);
} forkers SEC(".maps");

SEC("raw_tp/sched_process_fork")
int BPF_PROG(fault_forked, struct task_struct *parent, struct task_struct *child)
{
    struct cpu_state *here = this_cpu();
    struct mm_struct *own = BPF_CORE_READ(parent, mm);
    struct mm_struct *copy = BPF_CORE_READ(child, mm);
    struct record_task forker = {0};

    if (!here || !here->running.tid || own == copy)
        return 0;
    describe_task(&forker, parent);
    bpf_map_update_elem(&forkers, &own, &forker, BPF_ANY);
    bpf_map_update_elem(&forkers, &copy, &forker, BPF_ANY);
    return 0;
}

static __always_inline enum fault_reason reason_for(const struct record *record,
                                                    struct cpu_state *here, __u8 code)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct activity *thread = &here->running;
    bool anonymous = record->head.number > MAPPING_FILE;

    if (count_numa_faults() != thread->numa_faults)
        return FAULT_NUMA_HINT;
    if (record->head.flags & RECORD_MAJOR)
        return anonymous ? FAULT_SWAP : FAULT_FILE_READ;
    /* The count is the CPU's, so it tells nothing once the thread has been away. */
    if (!thread->left_in_fault &&
        (__u32)cpu_variable(here, settings.huge_faults_offset) != thread->huge_faults)
        return FAULT_HUGE_PAGE;
    if (!code) {
        bool shares_pages =
            has_forked(task) || BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC;

        return anonymous && !shares_pages ? FAULT_FIRST_TOUCH : FAULT_UNKNOWN;
    }
    /* A page that is being migrated looks unmapped too, and the thread sleeps until it is back. */
    if (!(code & FAULT_ON_MAPPED_PAGE)) {
        thread->zero_pages += anonymous && !(code & FAULT_ON_WRITE);
        return thread->left_in_fault ? FAULT_UNKNOWN : FAULT_FIRST_TOUCH;
    }
    if (!(code & FAULT_ON_WRITE))
        return FAULT_UNKNOWN;
    if (!anonymous)
        return FAULT_FILE_WRITE;
    /* A read of a fresh page maps the zero page, and the first write copies that. */
    if (thread->zero_pages) {
        thread->zero_pages--;
        return FAULT_FIRST_TOUCH;
    }
    return has_forked(task) || BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC
               ? FAULT_COPY_AFTER_FORK
               : FAULT_PROTECTED;
}

static __always_inline void name_forker(struct record *record)
{
    struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
    struct record_task *forker = bpf_map_lookup_elem(&forkers, &mm);

    if (forker)
        record->task = *forker;
}

SEC("perf_event")
int fault_started(struct bpf_perf_event_data *context)
{
    struct cpu_state *here = current_cpu();

    if (here && here->running.tid) {
        here->running.fault_address = context->addr;
        here->running.numa_faults = count_numa_faults();
        here->running.huge_faults = cpu_variable(here, settings.huge_faults_offset);
        here->running.left_in_fault = false;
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
    if (!worth_recording(here->running.syscall_start_ns, record.head.start_ns,
                         record.head.end_ns)) {
        note_omitted(here, record.head.end_ns - record.head.start_ns, HIDDEN_FAULT_FACTOR);
        return 0;
    }
    describe_mapping(&record);
    record.function = reason_for(&record, here, code);
    if (record.function == FAULT_COPY_AFTER_FORK)
        name_forker(&record);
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
