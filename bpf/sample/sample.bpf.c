/* Runs at each overflow of a perf event, and writes a sample to its CPU's ring. */
#include "compat.bpf.h"
#include "perf_types.h"
#include "sample_record.h"

#define CHAIN_BYTES (SAMPLE_CHAIN_DEPTH * 8)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 pid_namespace; /* 0 for the root one */
const volatile __u32 spare_ring;    /* for CPUs that came online later */

struct sample_totals totals[SAMPLE_MAX_EVENTS];

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps");

/* The kernel never nests perf_event programs, so one for each CPU is enough. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct stack_record) + 2 * CHAIN_BYTES + SAMPLE_STACK_BYTES);
} scratch SEC(".maps");

static __always_inline struct sample_totals *totals_of(union sample_tag tag)
{
    return &totals[tag.event & (SAMPLE_MAX_EVENTS - 1)];
}

/* Picking by chance leaves no period for a loop to lock onto. */
static __always_inline __u16 pick(union sample_tag tag)
{
    if (tag.thinning <= 1)
        return SAMPLE_PICKED;
    bool lucky = bpf_get_prandom_u32() % tag.thinning == 0;
    if (!(tag.flags & TAG_FIXED))
        return lucky ? SAMPLE_PICKED : 0;
    volatile __u64 *overflows = &totals_of(tag)->overflows;

    atomic_add(overflows, 1);
    bool due = *overflows % tag.thinning == 0;
    return (due ? SAMPLE_PICKED : 0) | (lucky ? SAMPLE_CONTROL : 0);
}

static __always_inline __u16 describe_ip(struct bpf_perf_event_data *context, __u64 *ip)
{
#if defined(__TARGET_ARCH_x86)
    __u16 flags = context->regs.flags & PERF_EFLAGS_EXACT ? SAMPLE_EXACT : 0;

    *ip = context->regs.ip;
#else
    __u16 flags = 0;

    *ip = context->regs.pc;
#endif
    /* By the address, since PEBS and IBS can report one from before a change of mode. */
    return flags | ((__s64)*ip < 0 ? SAMPLE_KERNEL : 0);
}

/* In either form of the weight, the low 32 bits are the load's latency. */
static __always_inline __u32 latency_in(struct perf_sample_data *data)
{
    struct perf_sample_data___old *old = (void *)data;

    return bpf_core_field_exists(data->weight.full) ? BPF_CORE_READ(data, weight.full)
                                                    : BPF_CORE_READ(old, weight);
}

static __always_inline void describe_access(struct bpf_perf_event_data *context,
                                            struct perf_sample_data *data, struct perf_event *event,
                                            struct sample_record *record)
{
    /* A kernel without the flags sets every field that the event asks for. */
    __u64 valid = bpf_core_field_exists(data->sample_flags)
                      ? BPF_CORE_READ(data, sample_flags)
                      : BPF_CORE_READ(event, attr.sample_type) | PERF_SAMPLE_ADDR;
    __u64 address = context->addr;

    record->data_address = valid & PERF_SAMPLE_ADDR ? address : 0;
    record->data_source = valid & PERF_SAMPLE_DATA_SRC ? BPF_CORE_READ(data, data_src.val) : 0;
    record->latency =
        valid & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT) ? latency_in(data) : 0;
}

static __always_inline bool fill(struct bpf_perf_event_data *context, struct sample_record *record)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    __u64 ids = bpf_get_current_pid_tgid();
    __u64 pointers[3]; /* the context is really the kernel's regs, data and event */

    bpf_probe_read_kernel(pointers, sizeof(pointers), context);
    struct perf_sample_data *data = (void *)pointers[1];
    struct perf_event *event = (void *)pointers[2];
    union sample_tag tag = {.words = {BPF_CORE_READ(event, attr.aux_watermark),
                                      BPF_CORE_READ(event, attr.sample_stack_user)}};

    if (BPF_CORE_READ(event, hw.interrupts) == PERF_THROTTLED)
        atomic_add(&totals_of(tag)->throttles, 1);
    record->flags = pick(tag);
    if (!record->flags)
        return false;
    record->flags |= describe_ip(context, &record->ip);
    record->time_ns = bpf_ktime_get_ns();
    record->period = context->sample_period;
    record->tag = tag;
    record->pid = pid_namespace ? task_pid_in(task, pid_namespace) : ids >> 32;
    record->tid = pid_namespace ? task_tid_in(task, pid_namespace) : (__u32)ids;
    record->cpu = bpf_get_smp_processor_id();
    bpf_get_current_comm(record->comm, sizeof(record->comm));
    describe_access(context, data, event, record);
    return true;
}

static __always_inline void emit(struct sample_record *record, __u64 size)
{
    __u32 index = record->cpu;
    void *ring = bpf_map_lookup_elem(&rings, &index);

    if (!ring) {
        index = spare_ring;
        ring = bpf_map_lookup_elem(&rings, &index);
    }
    if ((!ring || bpf_ringbuf_output(ring, record, size, BPF_RB_NO_WAKEUP)) &&
        record->flags & SAMPLE_PICKED)
        atomic_add(&totals_of(record->tag)->lost[record->tag.flags & TAG_PARTICIPANT], 1);
}

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *context)
{
    struct sample_record record = {0};

    if (fill(context, &record))
        emit(&record, sizeof(record));
    return 0;
}

static __always_inline __u64 take_chain(void *context, void *out, __u64 flags)
{
    __u64 bytes = bpf_get_stack(context, out, CHAIN_BYTES, flags);

    /* Keeps the compiler from checking a copy, whose bound the verifier would not carry over. */
    asm volatile("" : "+r"(bytes));
    return bytes > CHAIN_BYTES ? 0 : bytes;
}

static __always_inline void take_user_registers(struct stack_record *record)
{
    struct task_struct *task = current_task();
    bpf_user_pt_regs_t registers = {0};

    if (TASK_FIELD(task, mm) && !(TASK_FIELD(task, flags) & PF_KTHREAD))
        bpf_probe_read_kernel(&registers, sizeof(registers), task_registers(task));
#if defined(__TARGET_ARCH_x86)
    record->user_ip = registers.ip;
    record->user_stack = registers.sp;
    record->user_frame = registers.bp;
#else
    record->user_ip = registers.pc;
    record->user_stack = registers.sp;
    record->user_frame = registers.regs[29];
    record->user_link = registers.regs[30];
#endif
}

SEC("perf_event")
int take_sample_with_stack(struct bpf_perf_event_data *context)
{
    struct stack_record *record = bpf_map_lookup_elem(&scratch, &(__u32){0});

    if (!record || !fill(context, &record->sample))
        return 0;
    take_user_registers(record);

    char *tail = (char *)record->words;
    __u64 kernel_bytes = take_chain(context, tail, 0);
    __u64 user_bytes = take_chain(context, tail + kernel_bytes, BPF_F_USER_STACK);
    __u64 from = record->user_stack & ~(__u64)(SAMPLE_STACK_CHUNK - 1);
    __u64 copied = 0;

    /* In chunks, since a read that runs past the top of the stack fails as a whole. */
    tail += kernel_bytes + user_bytes;
    while (from && copied < SAMPLE_STACK_BYTES &&
           bpf_probe_read_user(tail + copied, SAMPLE_STACK_CHUNK, (void *)(from + copied)) == 0)
        copied += SAMPLE_STACK_CHUNK;
    record->kernel_depth = kernel_bytes / 8;
    record->user_depth = user_bytes / 8;
    record->stack_bytes = copied;
    emit(&record->sample, sizeof(*record) + kernel_bytes + user_bytes + copied);
    return 0;
}
