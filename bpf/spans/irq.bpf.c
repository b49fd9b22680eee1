/* Device interrupts, the CPU's own vectors, NMIs and softirqs, with the callbacks inside them. */
#include "spans/interrupt.bpf.h"

int sample_at_timer(__u32 in_user_mode);

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(device_entry, int line, struct irqaction *action)
{
    struct cpu_state *here = current_cpu();

    if (here) {
        interrupt_open(here, &here->hard, RECORD_DEVICE_IRQ, line);
        here->hard.name = action->name;
    }
    return 0;
}

/* User space attaches this to the exit of every vector too: fewer programs load sooner. */
SEC("raw_tp/irq_handler_exit")
int hard_exit(void *context)
{
    struct cpu_state *here = this_cpu();

    if (here)
        interrupt_close(context, here, &here->hard);
    return 0;
}

static __always_inline void take_sender(struct interrupt *interrupt, struct ipi_sender *sender)
{
    if (!sender->known)
        return;
    interrupt->source = sender->task;
    interrupt->stack = sender->stack;
    sender->known = false;
}

#if defined(__TARGET_ARCH_x86)
static __always_inline int open_vector(enum vector vector)
{
    /* The frequent ones keep track of who runs; that code would slow the loading of the others. */
    struct cpu_state *here = vector <= VECTOR_CALL_FUNCTION_SINGLE ? current_cpu() : this_cpu();

    if (!here)
        return 0;
    interrupt_open(here, &here->hard, RECORD_VECTOR, vector);
    if (vector == VECTOR_RESCHEDULE)
        take_sender(&here->hard, &here->reschedule_sender);
    if (vector == VECTOR_CALL_FUNCTION || vector == VECTOR_CALL_FUNCTION_SINGLE)
        take_sender(&here->hard, &here->call_sender);
    return 0;
}

#define TRACE_VECTOR(tracepoint, vector)                                                           \
    SEC("raw_tp/" #tracepoint "_entry")                                                            \
    int vector_##tracepoint(void *context)                                                         \
    {                                                                                              \
        return open_vector(vector);                                                                \
    }

TRACE_VECTOR(local_timer, VECTOR_LOCAL_TIMER)
TRACE_VECTOR(reschedule, VECTOR_RESCHEDULE)
TRACE_VECTOR(call_function, VECTOR_CALL_FUNCTION)
TRACE_VECTOR(call_function_single, VECTOR_CALL_FUNCTION_SINGLE)
TRACE_VECTOR(irq_work, VECTOR_IRQ_WORK)
TRACE_VECTOR(x86_platform_ipi, VECTOR_PLATFORM_IPI)
TRACE_VECTOR(spurious_apic, VECTOR_SPURIOUS)
TRACE_VECTOR(error_apic, VECTOR_APIC_ERROR)
TRACE_VECTOR(thermal_apic, VECTOR_THERMAL)
TRACE_VECTOR(threshold_apic, VECTOR_THRESHOLD)
TRACE_VECTOR(deferred_error_apic, VECTOR_DEFERRED_ERROR)

/* Fires after each handler, with the time that it took. */
SEC("raw_tp/nmi_handler")
int BPF_PROG(nmi_handled, void *handler, __s64 duration_ns)
{
    struct cpu_state *here = this_cpu();

    if (!here || !cpu_matters(here))
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    struct record record = {.function = (__u64)handler};
    fill_head(&record.head, here, RECORD_NMI, now_ns - duration_ns, now_ns);
    record.head.queued_participants = queued_participants(here);
    take_stack(ctx, &record.stack);
    emit_record(here, &record);
    return 0;
}
#else
/* An arm64 IPI arrives as a device interrupt; this tracepoint inside it gives the reason. */
SEC("raw_tp/ipi_entry")
int BPF_PROG(ipi_reason, const char *reason)
{
    struct cpu_state *here = this_cpu();
    char initial = 0;

    if (!here || !here->hard.active)
        return 0;
    here->hard.type = RECORD_VECTOR;
    here->hard.number = VECTOR_ARM_IPI;
    here->hard.name = reason;
    bpf_probe_read_kernel(&initial, 1, reason);
    if (initial == 'R') /* "Rescheduling interrupts" */
        take_sender(&here->hard, &here->reschedule_sender);
    if (initial == 'F') /* "Function call interrupts" */
        take_sender(&here->hard, &here->call_sender);
    return 0;
}
#endif

SEC("raw_tp/softirq_entry")
int BPF_PROG(softirq_entry, unsigned int number)
{
    struct cpu_state *here = current_cpu();

    if (here)
        interrupt_open(here, &here->soft, RECORD_SOFTIRQ, (int)number);
    return 0;
}

SEC("raw_tp/softirq_exit")
int softirq_exit(void *context)
{
    struct cpu_state *here = this_cpu();

    if (!here)
        return 0;
    if (here->soft.number == NET_RX_SOFTIRQ)
        here->packet = (struct local_packet){0};
    interrupt_close(context, here, &here->soft);
    return 0;
}

static __always_inline int switch_callback(struct cpu_state *here, void *next)
{
    struct interrupt *interrupt = here ? innermost_interrupt(here) : NULL;

    if (interrupt && interrupt->start_ns)
        interrupt_switch_callback(interrupt, (__u64)next, bpf_ktime_get_ns());
    return 0;
}

/* On Hyper-V the timer's vector has no tracepoint, so each callback is a span of its own. */
SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(hrtimer_entry, struct hrtimer *timer)
{
    struct cpu_state *here = this_cpu();

    if (here && (!here->hard.active || here->hard.opened_by) &&
        bpf_core_field_exists(timer->is_soft) && !timer->is_soft) {
        current_cpu();
        interrupt_open(here, &here->hard, RECORD_VECTOR, VECTOR_LOCAL_TIMER);
        here->hard.opened_by = (__u64)timer;
    }
    struct interrupt *interrupt = here ? innermost_interrupt(here) : NULL;

    if (!interrupt)
        return 0;
    interrupt->hrtimer = timer;
    if (interrupt->start_ns) {
        interrupt_switch_callback(interrupt, (__u64)BPF_CORE_READ(timer, function),
                                  bpf_ktime_get_ns());
        interrupt->due_ns = timer_latest_ns(timer);
        if (!interrupt->tick_due_ns &&
            timer == cpu_variable_address(here, settings.tick_timer_offset))
            interrupt->tick_due_ns = interrupt->due_ns;
        interrupt->in_user_mode = interrupted_user_mode(ctx, here) ? RECORD_IN_USER_MODE : 0;
    }
    if (settings.log_sizes[LOG_SAMPLES] && interrupt == &here->hard)
        sample_at_timer(interrupted_user_mode(ctx, here));
    return 0;
}

/* Without this, the last timer would be charged for programming the next interrupt. */
SEC("raw_tp/hrtimer_expire_exit")
int BPF_PROG(hrtimer_exit, __u64 timer)
{
    struct cpu_state *here = this_cpu();

    if (here)
        here->hard.hrtimer = NULL;
    if (!here || here->hard.opened_by != timer)
        return switch_callback(here, NULL);
    here->hard.opened_by = 0;
    interrupt_close(ctx, here, &here->hard);
    return 0;
}

SEC("raw_tp/timer_expire_entry")
int BPF_PROG(timer_entry, struct timer_list *timer)
{
    struct cpu_state *here = this_cpu();
    void *function = BPF_CORE_READ(timer, function);

    if (here)
        here->soft.timer_function = (__u64)function;
    return switch_callback(here, function);
}

SEC("raw_tp/tasklet_entry")
int BPF_PROG(tasklet_entry, void *tasklet, void *function)
{
    return switch_callback(this_cpu(), function);
}

SEC("raw_tp/csd_function_entry")
int BPF_PROG(cross_call_entry, void *function)
{
    return switch_callback(this_cpu(), function);
}
