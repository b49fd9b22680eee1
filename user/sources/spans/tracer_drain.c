#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/perf_event.h"
#include "sources/spans/tracer_internal.h"

/* Long enough for a program that had begun before the stop to finish its record. */
#define SETTLE_NS (2 * NS_PER_MS)
#define SETTLE_ATTEMPTS 50

static unsigned first_participant(const struct tracer *tracer)
{
    for (unsigned participant = 0; participant < SPAN_PARTICIPANTS; participant++)
        if (tracer->has_participant[participant])
            return participant;
    return PARTICIPANT_LOCAL;
}

static int describe_sources(const struct tracer *tracer, const struct feed *feed,
                            unsigned participant)
{
    unsigned sources = tracer->options.sources & ~(tracer->fault_error ? SOURCE_FAULT : 0U);

    return feed_fact(feed, participant, FACT_SOURCES, "%s",
                     kernel_sources_format(sources, (char[256]){0}, 256));
}

int tracer_describe(const struct tracer *tracer, const struct feed *feed, unsigned participant)
{
    int error = feed_fact(feed, participant, FACT_TRACED, "yes");

    if (!error)
        error = describe_sources(tracer, feed, participant);
    return error ? error
                 : feed_fact(feed, participant, FACT_MISSING, "%s", tracer->programs.lacking.text);
}

static int send_span(struct tracer *tracer, const struct record *record, size_t size,
                     uint16_t flags)
{
    const struct record_head *head = &record->head;
    struct decoded decoded;
    int error = 0;

    span_decode(&tracer->decoder, record, size, &decoded);
    if (head->type == RECORD_BLOCKED && head->end_ns - head->start_ns >= SPAN_NOTABLE_NS)
        tracer->last_sleep_ns = MAX(tracer->last_sleep_ns, tracer_own_ns(tracer, head->end_ns));
    for (size_t i = 0; i < decoded.count; i++) {
        struct event event = {.type = EVENT_SPAN, .span = decoded.spans[i]};

        event.span.flags |= flags;
        event.span.start_ns = tracer_own_ns(tracer, event.span.start_ns);
        event.span.end_ns = tracer_own_ns(tracer, event.span.end_ns);
        event.span.waker.time_ns = tracer_own_ns(tracer, event.span.waker.time_ns);
        for (uint8_t participant = 0; participant < SPAN_PARTICIPANTS && !error; participant++) {
            event.participant = participant;
            event.span.tid = head->participant == participant ? head->tid : 0;
            if (event.span.tid || head->queued_participants & 1 << participant)
                error = sink_send(&tracer->feed->sink, &event);
        }
    }
    return error;
}

/* The event loop needs every wait, so the kernel sheds none. As spans, they are shed here. */
static bool sheds_call(struct tracer *tracer, const struct wait_call *call)
{
    bool sheds = call->end_ns - call->start_ns < tracer->floor_ns &&
                 call->start_ns >= tracer->storm_since_ns;

    tracer->shed_calls += sheds;
    return sheds;
}

static int deliver_call(struct tracer *tracer, const struct call_head *record)
{
    const struct call_record_in_full *in_full = (const void *)record;
    struct record syscall;
    struct wait_call call = {
        .step = record->head.type == RECORD_WAIT_CALL ? WAIT_CALL_RETURNS : WAIT_CALL_THREAD_ENDS,
        .start_ns = tracer_own_ns(tracer, record->head.start_ns),
        .end_ns = tracer_own_ns(tracer, record->head.end_ns),
        .ready_ns = tracer_own_ns(tracer, record->ready_ns),
        .stack_pointer = record->stack_pointer,
        .turn_since_ns = (const volatile uint64_t *)&tracer->skeleton->bss
                             ->turn_slots[record->head.tid % TURN_SLOTS]
                             .since_ns,
        .object = record->object,
        .tid = record->head.tid,
        .argument = record->argument,
        .number = record->head.number,
        .cpu = record->head.cpu,
    };

    if (record->head.type == RECORD_CALL_SLEPT) {
        call.step = WAIT_CALL_SLEEPS;
        call.pid = in_full->task.pid;
        call.comm =
            names_intern_bytes(tracer->feed->names, in_full->task.comm, sizeof(in_full->task.comm));
    }
    tracer->calls++;
    int error = tracer->options.on_call(tracer->options.call_context, &call);

    if (error || call.step != WAIT_CALL_RETURNS || tracer->options.stacks ||
        call.end_ns - call.start_ns < MAX(tracer->options.min_span_ns, 1) ||
        sheds_call(tracer, &call))
        return error;
    syscall.head = record->head;
    syscall.head.type = RECORD_SYSCALL;
    return send_span(tracer, &syscall, sizeof(syscall.head), 0);
}

static int deliver(struct tracer *tracer, const void *record, size_t size)
{
    const struct record_head *head = record;

    tracer->delivered++;
    tracer->records_by_cpu[head->cpu % CPU_MASK_LIMIT] += head->tid != 0;
    return head->type >= RECORD_WAIT_CALL ? deliver_call(tracer, record)
                                          : send_span(tracer, record, size, 0);
}

static int deliver_syscall(void *context, const struct record_head *syscall)
{
    return deliver(context, syscall, sizeof(*syscall));
}

/* A CPU's records stay in the order of their ends, which spares the analysis a sort. */
static int deliver_from_ring(void *context, const void *record, size_t size)
{
    struct tracer *tracer = context;
    const struct record_head *head = record;

    return syscall_queues_take(&tracer->syscalls, head->cpu, head->end_ns, deliver_syscall, tracer)
               ?: deliver(tracer, record, size);
}

static int deliver_all(struct tracer *tracer)
{
    size_t queued = syscall_queues_look(&tracer->syscalls);
    long result = rings_drain(tracer->rings, deliver_from_ring, tracer);

    tracer->queued_bytes = queued * (sizeof(struct record_head) + BPF_RINGBUF_HDR_SZ);
    return result < 0 ? (int)result
                      : syscall_queues_empty(&tracer->syscalls, deliver_syscall, tracer);
}

static bool is_listed(uint32_t tid, const uint32_t *tids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tids[i] == tid)
            return true;
    return false;
}

int tracer_send_open_spans(struct tracer *tracer, const struct feed *feed, const uint32_t *tids,
                           size_t count)
{
    int answers = bpf_iter_create(bpf_link__fd(tracer->skeleton->links.answer_open_spans));
    struct cpu_mask occupied = {0};
    struct record record;
    bool wanted = false;
    int error = MIN(answers, 0);

    tracer->feed = feed;
    tracer->decoder.names = feed->names;
    for (ssize_t size = 0; !error && (size = read(answers, &record, sizeof(record))) != 0;) {
        if (size < 0) {
            error = errno == EAGAIN || errno == EINTR ? 0 : -errno;
            continue;
        }
        if (record.head.type != RECORD_OCCUPANT)
            wanted = is_listed(record.head.tid, tids, count);
        else if (cpu_mask_has(&occupied, record.head.cpu))
            continue;
        else if (wanted)
            cpu_mask_add(&occupied, record.head.cpu);
        if (wanted)
            error = send_span(tracer, &record, sizeof(record), SPAN_OPEN);
    }
    if (answers >= 0)
        close(answers);
    return error;
}

static int report_reason(struct tracer *tracer, unsigned participant, struct loss loss)
{
    static const char *const remedies[LOSS_REASON_COUNT] = {
        [LOSS_TABLE_FULL] = "more threads than the tracer's table holds: trace fewer",
        [LOSS_RING_FULL] = "a ring buffer overflowed: give a larger --ring-size",
    };
    const char *remedy = loss.count ? remedies[loss.reason] : NULL;

    if (remedy && tracer->loss_reason != remedy) {
        tracer->loss_reason = remedy;
        feed_note(tracer->feed, participant, "%s", remedy);
    }
    return feed_loss(tracer->feed, participant, loss);
}

static int report_ring_loss(struct tracer *tracer, unsigned participant)
{
    struct span_loss *shared = &tracer->skeleton->bss->losses[participant];
    struct span_loss *reported = &tracer->reported_losses[participant];
    uint64_t count = __atomic_load_n(&shared->count, __ATOMIC_ACQUIRE) - reported->count;

    if (!count && !shared->first_ns)
        return 0;
    uint64_t first_ns = __atomic_exchange_n(&shared->first_ns, 0, __ATOMIC_ACQ_REL);
    uint64_t offset = (uint64_t)tracer->clock_offset_ns;
    uint64_t start_ns = first_ns ? first_ns + offset : tracer->last_drain_ns;
    uint64_t last_ns = __atomic_load_n(&shared->last_ns, __ATOMIC_ACQUIRE) + offset;
    uint64_t end_ns = MAX(last_ns, start_ns);
    uint64_t threads = MIN(shared->untraced_threads - reported->untraced_threads, count);
    uint64_t switches = MIN(shared->missed_switches - reported->missed_switches, count - threads);
    const struct loss losses[] = {{start_ns, end_ns, count - threads - switches, LOSS_RING_FULL},
                                  {start_ns, end_ns, threads, LOSS_TABLE_FULL},
                                  {start_ns, end_ns, switches, LOSS_SWITCH_MISSED}};
    int error = 0;

    reported->count += count;
    reported->untraced_threads += threads;
    reported->missed_switches += switches;
    /* Without a count, the record was counted for another participant. */
    for (size_t i = 0; i < ARRAY_SIZE(losses) && !error; i++)
        if (losses[i].count || (!i && !count))
            error = report_reason(tracer, participant, losses[i]);
    return error;
}

/* The kernel says that it skipped a program, but not when or where. */
static int report_skipped_programs(struct tracer *tracer, uint64_t now_ns)
{
    uint64_t misses = span_programs_skipped(tracer->skeleton);
    struct loss loss = {tracer->last_drain_ns, now_ns, misses - tracer->reported_misses,
                        LOSS_PROGRAM_SKIPPED};
    int error = 0;

    if (!loss.count)
        return 0;
    tracer->reported_misses = misses;
    for (unsigned participant = 0; participant < SPAN_PARTICIPANTS && !error; participant++) {
        if (tracer->has_participant[participant]) {
            error = feed_loss(tracer->feed, participant, loss);
            loss.count = 0;
        }
    }
    return error;
}

static int report_fault_error(struct tracer *tracer, unsigned participant)
{
    int error = describe_sources(tracer, tracer->feed, participant);

    return error ? error
                 : feed_note(tracer->feed, participant, "page faults are not traced: %s",
                             perf_event_refusal(tracer->fault_error)
                                 ?: strerror(-tracer->fault_error));
}

long tracer_drain(struct tracer *tracer, const struct feed *feed)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t delivered = tracer->delivered;
    bool new_fault_error = tracer->fault_error && !tracer->reported_fault_error;

    tracer->feed = feed;
    tracer->decoder.names = feed->names;
    tracer->calls = 0;
    memset(tracer->records_by_cpu, 0, sizeof(tracer->records_by_cpu));
    int error = deliver_all(tracer) ?: report_skipped_programs(tracer, clock_now_ns());
    for (unsigned participant = 0; participant < SPAN_PARTICIPANTS && !error; participant++) {
        error = report_ring_loss(tracer, participant);
        if (!error && new_fault_error && tracer->has_participant[participant])
            error = report_fault_error(tracer, participant);
    }
    tracer->reported_fault_error |= new_fault_error;
    tracer->last_drain_ns = now_ns;
    return error ? error : (long)(tracer->delivered - delivered - tracer->calls);
}

const uint32_t *tracer_records_by_cpu(const struct tracer *tracer)
{
    return tracer->records_by_cpu;
}

void tracer_forget_names(struct tracer *tracer)
{
    span_decoder_forget_names(&tracer->decoder);
}

unsigned tracer_fill_percent(const struct tracer *tracer)
{
    size_t queued_percent = tracer->queued_bytes * 100 / tracer->ring_bytes;

    return (unsigned)MIN(rings_fill_percent(tracer->rings) + queued_percent, 100);
}

uint64_t tracer_shed_below(struct tracer *tracer, uint64_t ns)
{
    struct span_targets *targets = &tracer->skeleton->bss->targets;
    uint64_t least_ns = tracer->options.min_span_ns;

    if (!tracer->floor_ns)
        tracer->storm_since_ns = clock_now_ns();
    tracer->floor_ns = ns;
    /* Outside a storm, the CPUs' states are not pulled from their caches. */
    if (ns <= least_ns && targets->recorded_from_ns == least_ns)
        return tracer->shed;
    if (!targets->stopped)
        __atomic_store_n(&targets->recorded_from_ns, MAX(ns, least_ns), __ATOMIC_SEQ_CST);
    tracer->shed = tracer->shed_calls;
    for (unsigned cpu = 0; cpu < tracer->fronts.count; cpu++) {
        const struct cpu_front *front = mapped_array_at(&tracer->fronts, cpu);

        tracer->shed += __atomic_load_n(&front->shed, __ATOMIC_RELAXED);
    }
    return tracer->shed;
}

bool tracer_omits_events(const struct tracer *tracer)
{
    return tracer->options.min_span_ns || !(tracer->options.sources & SOURCE_SYSCALL);
}

/* The records that the programs made, and the events that never became one. */
static uint64_t count_generated(const struct tracer *tracer)
{
    uint64_t count = tracer->reported_misses;

    for (unsigned cpu = 0; cpu < tracer->fronts.count; cpu++) {
        const struct cpu_front *front = mapped_array_at(&tracer->fronts, cpu);

        count += __atomic_load_n(&front->generated, __ATOMIC_ACQUIRE) +
                 __atomic_load_n(&front->syscalls.head, __ATOMIC_ACQUIRE);
    }
    for (unsigned participant = 0; participant < SPAN_PARTICIPANTS; participant++)
        count += tracer->skeleton->bss->losses[participant].untraced_threads;
    return count;
}

static uint64_t accounted_for(const struct tracer *tracer)
{
    uint64_t count = tracer->delivered + tracer->reported_misses;

    for (unsigned participant = 0; participant < SPAN_PARTICIPANTS; participant++)
        count += tracer->reported_losses[participant].count;
    return count;
}

int tracer_finish(struct tracer *tracer, const struct feed *feed)
{
    unsigned participant = first_participant(tracer);
    uint64_t generated = 0;

    __atomic_store_n(&tracer->skeleton->bss->targets.stopped, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&tracer->skeleton->bss->targets.recorded_from_ns, UINT64_MAX,
                     __ATOMIC_SEQ_CST);
    for (int attempt = 0; attempt < SETTLE_ATTEMPTS; attempt++) {
        long records = tracer_drain(tracer, feed);

        if (records < 0)
            return (int)records;
        generated = count_generated(tracer);
        if (generated == accounted_for(tracer))
            break;
        clock_sleep_ns(SETTLE_NS);
    }
    int error = feed_fact(feed, participant, FACT_GENERATED, "%" PRIu64, generated);
    return error ? error
                 : feed_fact(feed, participant, FACT_DELIVERED, "%" PRIu64, tracer->delivered);
}
