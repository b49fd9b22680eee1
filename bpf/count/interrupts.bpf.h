/* Hardware interrupts, NMIs and softirqs. */
#pragma once

#include "tally.bpf.h"

#define MAX_LABELS 4096

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_LABELS);
    __type(key, __u32);
    __type(value, struct count_label);
} labels SEC(".maps");

/* Interrupt tracepoints carry no registers; docs/count.md says how far this can be trusted. */
static __always_inline bool hit_user_mode(struct task_struct *task, void *context)
{
    if (TASK_FIELD(task, flags) & (PF_KTHREAD | PF_EXITING) || !TASK_FIELD(task, mm))
        return false;
    struct pt_regs *entry = task_registers(task);
#if defined(__TARGET_ARCH_x86)
    /* Only an interrupt of user mode is handled on the task's own stack. */
    return syscall_in(entry) == -1 && on_task_stack(task, entry, context);
#else
    return syscall_in(entry) == -1;
#endif
}

/*
 * Before Linux 5.11, an NMI that adds to a hash table can wait forever for a lock that its own CPU
 * holds. There the NMI leaves a note, and the next interrupt or context switch counts it.
 */
static __always_inline bool defers_nmis(void)
{
    return !bpf_core_field_exists(((struct bpf_htab *)0)->map_locked) &&
           !bpf_core_type_exists(struct bpf_res_spin_lock);
}

static __always_inline void count_deferred_nmis(void)
{
    struct cpu_state *cpu = defers_nmis() ? this_cpu() : NULL;

    if (!cpu || !cpu->deferred_nmis.count)
        return;
    struct count_value owed = cpu->deferred_nmis;
    struct count_key key = key_of(bpf_get_smp_processor_id(), COUNT_NMI, 0, 0);

    atomic_add(&cpu->deferred_nmis.count, -owed.count);
    atomic_add(&cpu->deferred_nmis.user, -owed.user);
    atomic_add(&cpu->deferred_nmis.ns, -owed.ns);
    if (verifying && counting)
        add_to(&cpu_counts, &key, owed.count, 0);
    struct thread *thread = counted_thread(current_task());
    if (!thread)
        return;
    key.owner = thread->serial;
    add_to(&counts, &key, owed.count, owed.user);
    struct count_value *value = bpf_map_lookup_elem(&counts, &key);
    if (value)
        value->ns += owed.ns;
}

/* Counts an interrupt, whose key gets its owner here. Returns the thread that it hit. */
static __always_inline struct thread *count_interrupt(void *context, struct count_key *key)
{
    struct task_struct *task = current_task();
    struct thread *thread = counted_thread(task);

    if (verifying && counting) {
        key->owner = bpf_get_smp_processor_id();
        add_to(&cpu_counts, key, 1, false);
    }
    if (thread) {
        key->owner = thread->serial;
        add_to(&counts, key, 1, hit_user_mode(task, context));
    }
    return thread;
}

static __always_inline void enter_interrupt(void *context, struct count_key key, __u32 histogram)
{
    count_deferred_nmis();
    struct thread *thread = count_interrupt(context, &key);

    if (!thread)
        return;
    open_frame(thread, LEVEL_HARDIRQ, &key, histogram);
    /* Keeps the meters of a thread that never leaves its CPU up to date. */
    if (histogram == COUNT_HISTOGRAM_TIMER)
        settle_meters(thread->serial);
}

/* Saves a name while it exists: a driver can be gone before user space looks. */
static __always_inline __u32 label_of(const char *name, __u64 instance)
{
    __u32 tag = ((__u64)name ^ instance * 31) * 0x9e3779b97f4a7c15ULL >> 32;

    if (!bpf_map_lookup_elem(&labels, &tag)) {
        struct count_label label = {};

        bpf_probe_read_kernel_str(label.text, sizeof(label.text), name);
        bpf_map_update_elem(&labels, &tag, &label, BPF_NOEXIST);
    }
    return tag;
}

/* Attached to every tracepoint that ends a hardware interrupt or one of its handlers. */
SEC("raw_tp")
int leave_interrupt(void *context)
{
    close_frame(current_task(), LEVEL_HARDIRQ);
    return 0;
}

#if defined(__TARGET_ARCH_x86)
#define VECTOR_PROGRAM(name, kind, row)                                                            \
    SEC("raw_tp/" #name "_entry")                                                                  \
    int enter_##name(void *context)                                                                \
    {                                                                                              \
        enter_interrupt(context, key_of(0, COUNT_VECTOR, VECTOR_##name, 0),                        \
                        COUNT_HISTOGRAM_##kind);                                                   \
        return 0;                                                                                  \
    }
COUNT_VECTORS(VECTOR_PROGRAM)

static __always_inline __u32 histogram_of_line(const char *name)
{
    return COUNT_HISTOGRAM_IRQ;
}
#else
SEC("raw_tp/ipi_entry")
int BPF_PROG(enter_ipi, const char *reason)
{
    enter_interrupt(ctx, key_of(0, COUNT_ARM_IPI, 0, label_of(reason, 0)), COUNT_HISTOGRAM_IPI);
    return 0;
}

/* bpf_strncmp() came in Linux 5.17. */
static __always_inline bool is_named(const char *text, const char *name, int size)
{
    char difference = 0;

#pragma unroll
    for (int i = 0; i < size; i++)
        difference |= text[i] ^ name[i];
    return !difference;
}

static __always_inline __u32 histogram_of_line(const char *name)
{
    char text[12] = {};

    bpf_probe_read_kernel_str(text, sizeof(text), name);
    if (is_named(text, "IPI", sizeof("IPI")))
        return COUNT_HISTOGRAM_IPI;
    return is_named(text, "arch_timer", sizeof("arch_timer")) ? COUNT_HISTOGRAM_TIMER
                                                              : COUNT_HISTOGRAM_IRQ;
}
#endif

#define MAX_SHARED_HANDLERS 16

/* A shared line runs all of its handlers. It is counted at the last, and timed in each. */
SEC("raw_tp/irq_handler_entry")
int BPF_PROG(enter_handler, int irq, struct irqaction___counted *action)
{
    struct irqaction___counted *last = action;

    if (!counting)
        return 0;
    if (!(BPF_CORE_READ(action, flags) & IRQF_PERCPU))
        for (int i = 0; i < MAX_SHARED_HANDLERS && BPF_CORE_READ(last, next); i++)
            last = BPF_CORE_READ(last, next);
    const char *name = BPF_CORE_READ(last, name);
    __u32 histogram = histogram_of_line(name);
    if (histogram == COUNT_HISTOGRAM_IPI) /* ipi_entry follows, and knows which */
        return 0;
    struct count_key key = key_of(0, COUNT_LINE, (__u32)irq, label_of(name, (__u64)last));
    if (last == action) {
        enter_interrupt(ctx, key, histogram);
        return 0;
    }
    struct thread *thread = timing ? counted_thread(current_task()) : NULL;
    if (thread) {
        key.owner = thread->serial;
        add_to(&counts, &key, 0, false);
        open_frame(thread, LEVEL_HARDIRQ, &key, NO_HISTOGRAM);
    }
    return 0;
}

/* The tracepoint fires after each handler of an NMI: one that comes again means another NMI. */
static __always_inline bool begins_nmi(struct cpu_state *cpu, __u64 handler)
{
    __u32 count = cpu->nmi_handler_count;
    bool begins = count == 0 || count >= NMI_HANDLERS;

    for (__u32 i = 0; i < NMI_HANDLERS && i < count; i++)
        begins |= cpu->nmi_handlers[i] == handler;
    if (begins)
        count = 0;
    cpu->nmi_handlers[count % NMI_HANDLERS] = handler;
    cpu->nmi_handler_count = count + 1;
    return begins;
}

#if defined(__TARGET_ARCH_x86)
static __always_inline int defer_nmi(void *context, struct cpu_state *cpu, bool begins, __u64 ns)
{
    struct task_struct *task = current_task();
    struct thread *thread = find_thread(task);

    if (!counting)
        return 0;
    cpu->deferred_nmis.count += begins;
    cpu->deferred_nmis.user += begins && hit_user_mode(task, context);
    if (!thread || !timing)
        return 0;
    cpu->deferred_nmis.ns += ns;
    atomic_add(&thread->accounted_ns, ns);
    if (keeps_histograms && begins)
        add_to_histogram(COUNT_HISTOGRAM_NMI, ns);
    return 0;
}

SEC("raw_tp/nmi_handler")
int BPF_PROG(after_nmi_handler, __u64 handler, __u64 ns)
{
    struct count_key key = key_of(0, COUNT_NMI, 0, 0);
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    bool begins = begins_nmi(cpu, handler);
    if (defers_nmis())
        return defer_nmi(ctx, cpu, begins, ns);
    struct thread *thread = begins ? count_interrupt(ctx, &key) : counted_thread(current_task());
    if (!thread || !timing)
        return 0;
    key.owner = thread->serial;
    add_time(thread, &key, ns);
    if (keeps_histograms && begins)
        add_to_histogram(COUNT_HISTOGRAM_NMI, ns);
    return 0;
}
#endif

SEC("raw_tp/softirq_entry")
int BPF_PROG(enter_softirq, __u32 number)
{
    struct thread *thread = counted_thread(current_task());

    if (!thread)
        return 0;
    struct count_key key = key_of(thread->serial, COUNT_SOFTIRQ, number, 0);
    add_to(&counts, &key, 1, false);
    open_frame(thread, LEVEL_SOFTIRQ, &key, COUNT_HISTOGRAM_SOFTIRQ);
    return 0;
}

SEC("raw_tp/softirq_exit")
int leave_softirq(void *context)
{
    close_frame(current_task(), LEVEL_SOFTIRQ);
    return 0;
}
