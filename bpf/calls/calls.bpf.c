/* Reports each hit of a uprobe by a family of processes. User space pairs the hits into calls. */
#include "compat.bpf.h"

#include "call_record.h"
#include "span_types.h"

#define MAX_STACK_BYTES (1ULL << 30)

#if defined(__TARGET_ARCH_x86)
#define GOROUTINE_REGISTER(registers) ((registers)->r14)
#else
#define GOROUTINE_REGISTER(registers) ((registers)->regs[28])
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 pid_namespace;
struct site_plan plans[CALLS_MAX_SITES];
__u32 losses[CALLS_LOSS_SLOTS];
struct open_call open_calls[CALLS_OPEN_SLOTS];
__u64 lost_records;
__u64 lost_processes;
bool is_stopped;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, CALLS_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u8);
} family SEC(".maps");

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

struct labelled_record {
    struct call_record record;
    union {
        char text[CALLS_LABEL_SIZE];
        __u64 number;
        struct unread_label unread;
    };
};

struct sched_entity___time {
    __u64 sum_exec_runtime;
} KERNEL_TYPE;

struct task_struct___time {
    struct sched_entity___time se;
} KERNEL_TYPE;

static __always_inline bool is_in_family(struct call_record *record)
{
    struct task_struct *task = (void *)bpf_get_current_task();

    record->pid = task_pid_in(task, pid_namespace);
    if (!bpf_map_lookup_elem(&family, &record->pid))
        return false;
    record->tid = task_tid_in(task, pid_namespace);
    record->cpu_time_ns = BPF_CORE_READ((struct task_struct___time *)task, se.sum_exec_runtime);
    record->cpu = bpf_get_smp_processor_id();
    return true;
}

static __always_inline void send(struct call_record *record, __u32 size)
{
    void *ring = bpf_map_lookup_elem(&call_rings, &(__u32){0});
    __u64 slot = (record->goroutine ?: record->tid) % CALLS_LOSS_SLOTS;

    asm volatile("" : "+r"(slot)); /* keeps the check below, which the verifier needs */
    if (slot >= CALLS_LOSS_SLOTS || is_stopped)
        return;
    record->losses = losses[slot];
    if (!ring || bpf_ringbuf_output(ring, record, size, BPF_RB_NO_WAKEUP)) {
        __sync_fetch_and_add(&losses[slot], 1);
        __sync_fetch_and_add(&lost_records, 1);
    }
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* A goroutine's structure starts with the bounds of its stack. C code in a Go program has none. */
static __always_inline void find_goroutine(struct call_record *record, __u64 goroutine)
{
    __u64 low = user_word(goroutine);
    __u64 high = user_word(goroutine + 8);

    if (record->position >= low && record->position < high && high - low <= MAX_STACK_BYTES) {
        record->goroutine = goroutine;
        record->position -= high;
    }
}

#if defined(__TARGET_ARCH_x86)
struct thread_struct___tls {
    unsigned long fsbase;
} KERNEL_TYPE;

struct task_struct___tls {
    struct thread_struct___tls thread;
} KERNEL_TYPE;

/* musl keeps the stack pointer in the clear. glibc mixes it with a secret from the thread block. */
static __always_inline __u64 longjmp_landing(struct pt_regs *registers)
{
    struct task_struct___tls *task = (void *)bpf_get_current_task();
    __u64 saved = user_word(registers->di + 6 * sizeof(__u64));

    if (saved - registers->sp > MAX_STACK_BYTES)
        saved = (saved >> 17 | saved << 47) ^ user_word(BPF_CORE_READ(task, thread.fsbase) + 0x30);
    return saved - CALLS_POPPED_BY_RETURN;
}
#else
/* The saved stack pointer is mixed with a secret. The frame pointer lies in the same frame. */
static __always_inline __u64 longjmp_landing(struct pt_regs *registers)
{
    return user_word(registers->regs[0] + 10 * sizeof(__u64));
}
#endif

static __always_inline __u64 register_at(struct pt_regs *registers, __u16 offset)
{
    __u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof(value), (char *)registers + offset);
    return value;
}

static __always_inline void read_label(struct pt_regs *registers, const struct site_plan *plan,
                                       struct labelled_record *out)
{
    __u64 value = plan->label_offset;

    if (plan->label_place != LABEL_CONSTANT)
        value += register_at(registers, plan->label_register);
    if (plan->label_place == LABEL_IN_MEMORY)
        value = user_word(value);
    if (plan->label_type != LABEL_TEXT) {
        out->number = value;
    } else if (out->record.goroutine) {
        __u64 length = register_at(registers, plan->length_register);

        if (length >= sizeof(out->text))
            length = sizeof(out->text) - 1;
        bpf_probe_read_user(out->text, length, (void *)value);
    } else if (bpf_probe_read_user_str(out->text, sizeof(out->text), (void *)value) < 0) {
        out->unread.address = value;
    }
}

SEC("uprobe")
int site_hit(struct pt_regs *registers)
{
    struct labelled_record out = {.record.time_ns = bpf_ktime_get_ns()};
    struct call_record *record = &out.record;
    __u64 site = CALLS_SITE_PLACEHOLDER;

    asm volatile("" : "+r"(site));
    site &= CALLS_MAX_SITES - 1;
    struct site_plan *plan = &plans[site];
    if (!is_in_family(record)) {
        plan->was_hit_by_stranger = true;
        return 0;
    }
    record->site = site;
    record->address = PT_REGS_IP(registers);
    record->position = record->landing = PT_REGS_SP(registers);
#if defined(__TARGET_ARCH_x86)
    record->return_address = user_word(record->position);
#else
    record->return_address = registers->regs[30];
#endif
    if (plan->is_longjmp) {
        __u64 landing = longjmp_landing(registers);

        if (landing - record->position < MAX_STACK_BYTES)
            record->landing = landing;
    }
    if (plan->is_go)
        find_goroutine(record, GOROUTINE_REGISTER(registers));
    if (plan->label_type)
        read_label(registers, plan, &out);
    if (plan->is_start)
        record->time_ns = bpf_ktime_get_ns();
    open_calls[record->tid % CALLS_OPEN_SLOTS].since_ns = plan->is_start ? record->time_ns : 0;
    send(record, plan->label_type ? sizeof(out) : sizeof(*record));
    return 0;
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(task_forked, struct task_struct *parent, struct task_struct *child)
{
    struct call_record record = {.time_ns = bpf_ktime_get_ns(), .site = CALLS_FORK};

    if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid) || !is_in_family(&record))
        return 0;
    record.pid = record.tid = task_pid_in(child, pid_namespace);
    if (bpf_map_update_elem(&family, &record.pid, &(__u8){1}, BPF_ANY))
        __sync_fetch_and_add(&lost_processes, 1);
    else
        send(&record, sizeof(record));
    return 0;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(task_executed)
{
    struct call_record record = {.time_ns = bpf_ktime_get_ns(), .site = CALLS_EXEC};

    if (is_in_family(&record))
        send(&record, sizeof(record));
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(task_exited, struct task_struct___family *task)
{
    struct call_record record = {.time_ns = bpf_ktime_get_ns(), .site = CALLS_THREAD_EXIT};

    if (!is_in_family(&record))
        return 0;
    if (BPF_CORE_READ(task, signal, live.counter) == 0) {
        record.site = CALLS_PROCESS_EXIT;
        bpf_map_delete_elem(&family, &record.pid);
    }
    send(&record, sizeof(record));
    return 0;
}
