#include "sources/spans/span_decoder.h"

#include <string.h>

#include "base/text.h"
#include "sources/spans/kernel_names.h"
#include "sources/spans/sleep_decoder.h"

static const struct {
    const char *name;
    enum kind kind;
} vectors[VECTOR_COUNT] = {
    [VECTOR_LOCAL_TIMER] = {"local_timer", KIND_TIMER},
    [VECTOR_RESCHEDULE] = {"reschedule", KIND_IPI},
    [VECTOR_CALL_FUNCTION] = {"function call", KIND_IPI},
    [VECTOR_CALL_FUNCTION_SINGLE] = {"function call", KIND_IPI},
    [VECTOR_IRQ_WORK] = {"irq_work", KIND_IPI},
    [VECTOR_PLATFORM_IPI] = {"x86_platform_ipi", KIND_IPI},
    [VECTOR_SPURIOUS] = {"spurious_apic", KIND_IRQ},
    [VECTOR_APIC_ERROR] = {"error_apic", KIND_IRQ},
    [VECTOR_THERMAL] = {"thermal_apic", KIND_IRQ},
    [VECTOR_THRESHOLD] = {"threshold_apic", KIND_IRQ},
    [VECTOR_DEFERRED_ERROR] = {"deferred_error_apic", KIND_IRQ},
    [VECTOR_ARM_IPI] = {"IPI", KIND_IPI},
};

static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                       "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

static const char *const mappings[MAPPING_COUNT] = {"unknown mapping", "file", "[anon]", "[heap]",
                                                    "[stack]"};

static const char *const reclaims[RECLAIM_COUNT] = {"direct reclaim", "cgroup reclaim",
                                                    "compaction"};

#define LOOK_UP(table, index) ((size_t)(index) < ARRAY_SIZE(table) ? (table)[index] : "unknown")

void span_decoder_init(struct span_decoder *decoder, struct spans_bpf *skeleton,
                       const struct tracer_options *options)
{
    *decoder = (struct span_decoder){
        .skeleton = skeleton,
        .stack_namer = options->stack_namer,
        .stacks = options->stacks,
        .functions = MAP_OF(uint64_t, struct kernel_function),
        .cgroups = MAP_OF(uint64_t, const char *),
        .stack_texts = MAP_OF(struct record_stack, const char *),
        .places = MAP_OF(uint32_t, struct sleep_place),
    };
}

void span_decoder_forget_names(struct span_decoder *decoder)
{
    map_free(&decoder->functions);
    memset((void *)decoder->syscalls, 0, sizeof(decoder->syscalls));
    map_free(&decoder->cgroups);
    map_free(&decoder->stack_texts);
    map_free(&decoder->places);
}

void span_decoder_free(struct span_decoder *decoder)
{
    span_decoder_forget_names(decoder);
    vector_free(&decoder->own_pids);
}

static const char *text(struct span_decoder *decoder, const char *literal)
{
    return names_intern(decoder->names, literal);
}

static const char *name_in(struct span_decoder *decoder, const struct record *record)
{
    return names_intern_bytes(decoder->names, record->name, sizeof(record->name));
}

static const char *comm_in(struct span_decoder *decoder, const struct record *record)
{
    return names_intern_bytes(decoder->names, record->task.comm, sizeof(record->task.comm));
}

static void set_pid(struct span_decoder *decoder, uint32_t pid, struct span *span)
{
    span->pid = pid;
    vector_for_each (own, &decoder->own_pids)
        if (*own == pid)
            span->flags |= SPAN_SELF;
}

static void set_source(struct span_decoder *decoder, const struct record *record, struct span *span)
{
    span->source = comm_in(decoder, record);
    set_pid(decoder, record->task.pid, span);
}

static const char *function_in(struct span_decoder *decoder, const struct record *record,
                               struct span *span)
{
    struct kernel_function function = kernel_names_function(decoder, record->function);

    if (function.is_transport)
        span->flags |= SPAN_TRANSPORT;
    return function.name;
}

static void decode_timer(struct span_decoder *decoder, const struct record *record,
                         struct span *span)
{
    const char *callback = function_in(decoder, record, span);

    span->kind = KIND_TIMER;
    /* Its name differs by kernel version; without high-resolution timers it has no callback. */
    if (text_starts_with(callback, "tick_")) {
        span->name = text(decoder, NAME_SCHEDULER_TICK);
        span->detail = callback;
        span->mechanism = MECHANISM_TICK;
        return;
    }
    span->name = callback ? callback : text(decoder, "local_timer");
    span->mechanism = mechanism_of_timer(callback);
    set_source(decoder, record, span);
}

static void decode_vector(struct span_decoder *decoder, const struct record *record,
                          struct span *span)
{
    size_t vector = MIN((size_t)record->head.number, VECTOR_COUNT - 1);

    span->kind = vectors[vector].kind;
    if (span->kind == KIND_TIMER) {
        decode_timer(decoder, record, span);
        return;
    }
    const char *function =
        record->function == FUNCTION_TLB_FLUSH ? "flush_tlb" : function_in(decoder, record, span);
    if (function && strstr(function, "flush_tlb"))
        span->mechanism = MECHANISM_TLB_SHOOTDOWN;
    if (span->mechanism == MECHANISM_TLB_SHOOTDOWN)
        span->name = text(decoder, NAME_TLB_SHOOTDOWN);
    else if (function)
        span->name = function;
    else
        span->name =
            record->name[0] ? name_in(decoder, record) : text(decoder, vectors[vector].name);
    if (text_starts_with(function, "ipi_mb") || text_starts_with(function, "ipi_sync_"))
        span->detail = text(decoder, "membarrier");
    set_source(decoder, record, span);
    if (span->flags & SPAN_SELF && text_starts_with(function, "__bpf_prog_test_run")) {
        span->name = text(decoder, "samples of the slow code");
        span->source = NULL;
        span->pid = 0;
    }
}

static void set_line(struct span_decoder *decoder, unsigned long line, struct span *span)
{
    span->kind = KIND_IRQ;
    span->mechanism = MECHANISM_DEVICE_IRQ;
    span->address = line;
    span->detail = names_format(decoder->names, "IRQ %lu", line);
}

static void decode_device(struct span_decoder *decoder, const struct record *record,
                          struct span *span)
{
    /* A line that runs timer callbacks is the clock event device: arch_timer, hpet. */
    span->name = name_in(decoder, record);
    if (record->function || text_equal(span->name, "arch_timer"))
        decode_timer(decoder, record, span);
    else
        set_line(decoder, (unsigned long)record->head.number, span);
}

static enum mechanism mechanism_of_occupant(unsigned flags, const struct span *span)
{
    if (flags & RECORD_IDLE)
        return MECHANISM_NONE;
    if (flags & RECORD_KERNEL_THREAD)
        return flags & RECORD_MOVABLE ? MECHANISM_MOVABLE_TASK
                                      : mechanism_of_work(span->name, span->detail);
    if (flags & RECORD_TRACED)
        return MECHANISM_TRACED_TASK;
    return flags & RECORD_PINNED ? MECHANISM_PINNED_TASK : MECHANISM_TASK;
}

static void decode_occupant(struct span_decoder *decoder, const struct record *record,
                            struct span *span)
{
    const char *name = record->name[0] ? name_in(decoder, record) : comm_in(decoder, record);
    bool in_kernel = record->head.flags & RECORD_KERNEL_THREAD;

    span->kind = KIND_PREEMPT;
    span->name = name;
    span->flags |= SPAN_OCCUPANT | (record->head.flags & RECORD_IDLE ? SPAN_IDLE : 0);
    span->detail = function_in(decoder, record, span);
    span->mechanism = mechanism_of_occupant(record->head.flags, span);
    set_pid(decoder, record->task.pid, span);
    span->mechanism = span->flags & SPAN_SELF ? MECHANISM_NONE : span->mechanism;
    if (in_kernel && text_starts_with(name, "siw_tx/"))
        span->flags |= SPAN_TRANSPORT;
    /* A threaded handler, "irq/24-eth0", is the device's interrupt by other means. */
    if (in_kernel && text_starts_with(name, "irq/") && strchr(name, '-')) {
        set_line(decoder, strtoul(name + strlen("irq/"), NULL, 10), span);
        span->name = text(decoder, strchr(name, '-') + 1);
        span->pid = 0;
    }
}

static void decode_wait(struct span_decoder *decoder, const struct record *record,
                        struct span *span)
{
    bool migrated = record->head.flags & RECORD_MIGRATED;

    span->kind = KIND_PREEMPT;
    span->name = text(decoder, migrated ? NAME_MIGRATION : "run queue");
    span->flags |= SPAN_WAIT | (migrated ? SPAN_MIGRATED : 0) |
                   (record->head.flags & RECORD_WOKEN ? SPAN_WOKEN : 0);
}

static void decode_blocked(struct span_decoder *decoder, const struct record *record,
                           struct span *span)
{
    const struct record_head *head = &record->head;

    span->kind = KIND_BLOCKED;
    if (head->flags & RECORD_IN_FAULT)
        span->name = text(decoder, "page fault");
    else if (head->number >= 0)
        span->name = kernel_names_syscall(decoder, head->number, head->flags & RECORD_COMPAT);
    else
        span->name = text(decoder, "a kernel wait");
    set_source(decoder, record, span);
}

static const char *signal_name(struct span_decoder *decoder, int number)
{
    return sigabbrev_np(number) ? names_format(decoder->names, "SIG%s", sigabbrev_np(number))
                                : names_format(decoder->names, "signal %d", number);
}

static void decode_signal(struct span_decoder *decoder, const struct record *record,
                          struct span *span)
{
    span->kind = KIND_SIGNAL;
    span->name = signal_name(decoder, record->head.number);
    set_source(decoder, record, span);
}

static void decode_stall(struct span_decoder *decoder, UNUSED const struct record *record,
                         struct span *span)
{
    span->kind = KIND_STALL;
    span->name = text(decoder, NAME_STALL);
}

static void decode_stopped(struct span_decoder *decoder, const struct record *record,
                           struct span *span)
{
    int reason = record->head.number;

    span->kind = KIND_STOPPED;
    span->flags |= record->head.flags & RECORD_WAS_ASLEEP ? SPAN_WAS_ASLEEP : 0;
    if (reason < 0)
        span->name = text(decoder, reason == STOP_PTRACE ? "ptrace" : "cgroup freezer");
    else
        span->name = signal_name(decoder, reason);
    set_source(decoder, record, span);
}

static void decode_throttled(struct span_decoder *decoder, const struct record *record,
                             struct span *span)
{
    bool by_cgroup = record->head.number == THROTTLE_QUOTA;

    span->kind = KIND_THROTTLED;
    if (record->head.number != THROTTLE_FAIR_SERVER)
        span->mechanism = by_cgroup ? MECHANISM_CPU_QUOTA : MECHANISM_RT_LIMIT;
    span->name = by_cgroup ? kernel_names_cgroup(decoder, record->name, record->address)
                           : text(decoder, NAME_RT_THROTTLING);
    span->detail = by_cgroup ? text(decoder, "cgroup CPU quota") : NULL;
}

static void decode_fault(struct span_decoder *decoder, const struct record *record,
                         struct span *span)
{
    static const struct {
        const char *words;
        enum mechanism mechanism;
    } reasons[FAULT_REASON_COUNT] = {
        [FAULT_UNKNOWN] = {"minor fault", MECHANISM_NONE},
        [FAULT_FIRST_TOUCH] = {"first touch", MECHANISM_FIRST_TOUCH},
        [FAULT_HUGE_PAGE] = {"first touch of a huge page", MECHANISM_FIRST_TOUCH},
        [FAULT_COPY_AFTER_FORK] = {"copy-on-write after fork", MECHANISM_COPY_AFTER_FORK},
        [FAULT_NUMA_HINT] = {"NUMA balancing", MECHANISM_NUMA_HINT},
        [FAULT_SWAP] = {"read from swap", MECHANISM_FIRST_TOUCH},
        [FAULT_FILE_READ] = {"read from the file", MECHANISM_FIRST_TOUCH},
        [FAULT_FILE_WRITE] = {"first write to a clean page", MECHANISM_NONE},
        [FAULT_PROTECTED] = {"write to a protected page", MECHANISM_NONE},
    };
    size_t reason = record->function < FAULT_REASON_COUNT ? record->function : FAULT_UNKNOWN;

    span->kind = KIND_FAULT;
    span->name = record->name[0] ? name_in(decoder, record)
                                 : text(decoder, LOOK_UP(mappings, record->head.number));
    span->flags |= record->head.flags & RECORD_MAJOR ? SPAN_MAJOR : 0;
    span->detail = text(decoder, reasons[reason].words);
    span->mechanism = reasons[reason].mechanism;
    set_source(decoder, record, span);
}

static void decode_reclaim(struct span_decoder *decoder, const struct record *record,
                           struct span *span)
{
    span->kind = record->head.flags & RECORD_IN_FAULT ? KIND_FAULT : KIND_SYSCALL;
    span->name = text(decoder, LOOK_UP(reclaims, record->head.number));
}

static void decode_softirq(struct span_decoder *decoder, const struct record *record,
                           struct span *span)
{
    span->kind = KIND_SOFTIRQ;
    span->name = text(decoder, LOOK_UP(softirqs, record->head.number));
    span->detail = function_in(decoder, record, span);
    span->mechanism = mechanism_of_timer(span->detail);
}

static void decode_nmi(struct span_decoder *decoder, const struct record *record, struct span *span)
{
    span->kind = KIND_NMI;
    span->name = function_in(decoder, record, span);
}

static void decode_syscall(struct span_decoder *decoder, const struct record *record,
                           struct span *span)
{
    span->kind = KIND_SYSCALL;
    span->name =
        kernel_names_syscall(decoder, record->head.number, record->head.flags & RECORD_COMPAT);
}

static void (*const decoders[])(struct span_decoder *, const struct record *, struct span *) = {
    [RECORD_SYSCALL] = decode_syscall, [RECORD_DEVICE_IRQ] = decode_device,
    [RECORD_VECTOR] = decode_vector,   [RECORD_NMI] = decode_nmi,
    [RECORD_SOFTIRQ] = decode_softirq, [RECORD_OCCUPANT] = decode_occupant,
    [RECORD_WAIT] = decode_wait,       [RECORD_BLOCKED] = decode_blocked,
    [RECORD_STOPPED] = decode_stopped, [RECORD_THROTTLED] = decode_throttled,
    [RECORD_FAULT] = decode_fault,     [RECORD_RECLAIM] = decode_reclaim,
    [RECORD_SIGNAL] = decode_signal,   [RECORD_STALL] = decode_stall,
};

static bool is_interrupt(const struct record_head *head)
{
    return head->type == RECORD_DEVICE_IRQ || head->type == RECORD_VECTOR ||
           head->type == RECORD_SOFTIRQ;
}

static void add_stalls(struct span_decoder *decoder, const struct record *record,
                       struct decoded *decoded)
{
    const struct record_head *head = &record->head;
    struct span *span = decoded->spans;
    const struct handler_evidence evidence = {
        .due_ns = head->flags & RECORD_RAN_TICK || span->mechanism == MECHANISM_TICK
                      ? record->address
                      : 0,
        .stolen_ns = record->delay.stolen_ns,
        .stolen_before_ns = record->delay.stolen_before_ns,
        .in_user_mode = head->flags & RECORD_IN_USER_MODE,
        .bounded =
            span->mechanism == MECHANISM_TICK                                  ? BOUNDED_TICK
            : head->type == RECORD_VECTOR && head->number == VECTOR_RESCHEDULE ? BOUNDED_RESCHEDULE
            : head->type == RECORD_SOFTIRQ && text_equal(span->name, "SCHED")  ? BOUNDED_BALANCING
                                                                               : BOUNDED_NOT,
    };
    size_t count = stalls_find(&decoder->stalls, &evidence, span, span + 1);

    for (; decoded->count <= count; decoded->count++)
        decode_stall(decoder, record, &decoded->spans[decoded->count]);
}

void span_decode(struct span_decoder *decoder, const struct record *record, size_t size,
                 struct decoded *decoded)
{
    const struct record_head *head = &record->head;
    struct span *span = decoded->spans;

    *span = (struct span){.start_ns = head->start_ns, .end_ns = head->end_ns, .cpu = head->cpu};
    decoded->count = 1;
    if (head->type < ARRAY_SIZE(decoders))
        decoders[head->type](decoder, record, span);
    if (size < sizeof(*record))
        return;
    if (decoder->stacks)
        span->stack = kernel_names_stack(decoder, &record->stack);
    if (is_interrupt(head)) {
        add_stalls(decoder, record, decoded);
        return;
    }
    span->address = span->address ?: record->address;
    span->waker =
        (struct waker){record->waker.time_ns, record->waker.tid, (uint16_t)record->waker.cpu};
    if (head->type == RECORD_BLOCKED)
        sleep_decode(decoder, record, size, decoded);
}
