#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "sources/spans/tracer_internal.h"

/* Long enough for a program that had begun before the stop to finish its record. */
#define SETTLE_NS (2 * NS_PER_MS)
#define SETTLE_ATTEMPTS 50

static enum side main_side(const struct tracer *tracer)
{
    return tracer->has_side[SIDE_LOCAL] || !tracer->has_side[SIDE_REMOTE] ? SIDE_LOCAL
                                                                          : SIDE_REMOTE;
}

static int describe_sources(const struct tracer *tracer, const struct feed *feed, enum side side)
{
    unsigned sources = tracer->options.sources & ~(tracer->fault_error ? SOURCE_FAULT : 0U);

    return feed_fact(feed, side, FACT_SOURCES, "%ssched%s%s", sources & SOURCE_IRQ ? "irq," : "",
                     sources & SOURCE_FAULT ? ",fault" : "",
                     sources & SOURCE_SYSCALL ? ",syscall" : "");
}

int tracer_describe(const struct tracer *tracer, const struct feed *feed, enum side side)
{
    int error = feed_fact(feed, side, FACT_TRACED, "yes");

    if (!error)
        error = describe_sources(tracer, feed, side);
    return error ? error : feed_fact(feed, side, FACT_MISSING, "%s", tracer->programs.lacking.text);
}

static int deliver(void *context, const void *bytes, size_t size)
{
    struct tracer *tracer = context;
    const struct record *record = bytes;
    const struct record_head *head = &record->head;
    struct event event = {.type = EVENT_SPAN, .span = span_decode(&tracer->decoder, record, size)};
    int error = 0;

    tracer->delivered++;
    event.span.start_ns += (uint64_t)tracer->clock_offset_ns;
    event.span.end_ns += (uint64_t)tracer->clock_offset_ns;
    for (uint8_t side = 0; side < SIDE_COUNT && !error; side++) {
        event.side = side;
        event.span.tid = head->side == side ? head->tid : 0;
        if (event.span.tid || head->queued_sides & 1 << side)
            error = sink_send(&tracer->feed->sink, &event);
    }
    return error;
}

static int send_loss(struct tracer *tracer, enum side side, struct loss loss)
{
    return sink_send(&tracer->feed->sink,
                     &(struct event){.type = EVENT_LOSS, .side = side, .loss = loss});
}

static const char *reason_for(const struct span_loss *loss)
{
    if (loss->untraced_threads)
        return "more threads than the tracer's table holds: trace fewer";
    if (loss->missed_switches >= loss->count)
        return "the kernel did not report a context switch; each counts as a lost event";
    return "a ring buffer overflowed: give a larger --ring-size";
}

static int report_ring_loss(struct tracer *tracer, enum side side)
{
    struct span_loss *shared = &tracer->skeleton->bss->losses[side];
    uint64_t count = __atomic_load_n(&shared->count, __ATOMIC_ACQUIRE);

    if (count == tracer->reported_losses[side] && !shared->first_ns)
        return 0;
    uint64_t first_ns = __atomic_exchange_n(&shared->first_ns, 0, __ATOMIC_ACQ_REL);
    uint64_t offset = (uint64_t)tracer->clock_offset_ns;
    struct loss loss = {
        .start_ns = first_ns ? first_ns + offset : tracer->last_drain_ns,
        .end_ns = __atomic_load_n(&shared->last_ns, __ATOMIC_ACQUIRE) + offset,
        .count = count - tracer->reported_losses[side],
    };
    loss.end_ns = MAX(loss.end_ns, loss.start_ns);
    tracer->reported_losses[side] = count;
    if (tracer->loss_reason != reason_for(shared)) {
        tracer->loss_reason = reason_for(shared);
        feed_note(tracer->feed, side, "%s", tracer->loss_reason);
    }
    return send_loss(tracer, side, loss);
}

/* The kernel says that it skipped a program, but not when or where. */
static int report_skipped_programs(struct tracer *tracer, uint64_t now_ns)
{
    uint64_t misses = span_programs_skipped(tracer->skeleton);
    struct loss loss = {tracer->last_drain_ns, now_ns, misses - tracer->reported_misses};
    int error = 0;

    if (!loss.count)
        return 0;
    if (!tracer->reported_misses)
        error = feed_note(tracer->feed, main_side(tracer),
                          "the kernel skipped a BPF program that was already running on its CPU; "
                          "each skip counts as a lost event");
    tracer->reported_misses = misses;
    for (int side = 0; side < SIDE_COUNT && !error; side++) {
        if (tracer->has_side[side]) {
            error = send_loss(tracer, side, loss);
            loss.count = 0;
        }
    }
    return error;
}

static int report_fault_error(struct tracer *tracer, enum side side)
{
    int error = describe_sources(tracer, tracer->feed, side);

    return error ? error
                 : feed_note(tracer->feed, side,
                             "page faults are not traced: perf_event_open failed (%s); it needs "
                             "kernel.perf_event_paranoid at 2 or below, or CAP_SYS_ADMIN",
                             strerror(-tracer->fault_error));
}

long tracer_drain(struct tracer *tracer, const struct feed *feed)
{
    uint64_t now_ns = clock_now_ns();
    bool new_fault_error = tracer->fault_error && !tracer->reported_fault_error;

    tracer->feed = feed;
    tracer->decoder.names = feed->names;
    long records = rings_drain(tracer->rings, deliver, tracer);
    int error = records < 0 ? (int)records : report_skipped_programs(tracer, clock_now_ns());
    for (int side = 0; side < SIDE_COUNT && !error; side++) {
        error = report_ring_loss(tracer, side);
        if (!error && new_fault_error && tracer->has_side[side])
            error = report_fault_error(tracer, side);
    }
    tracer->reported_fault_error |= new_fault_error;
    tracer->last_drain_ns = now_ns;
    return error ? error : records;
}

void tracer_forget_names(struct tracer *tracer)
{
    span_decoder_forget_names(&tracer->decoder);
}

unsigned tracer_fill_percent(const struct tracer *tracer)
{
    return rings_fill_percent(tracer->rings);
}

/* The first words of struct cpu_state. */
enum cpu_total {
    TOTAL_GENERATED,
    TOTAL_SHED,
};

static int sum_over_cpus(const struct tracer *tracer, enum cpu_total total, uint64_t *sum)
{
    const struct bpf_map *map = tracer->skeleton->maps.cpus;
    size_t words = roundup(bpf_map__value_size(map), sizeof(uint64_t)) / sizeof(uint64_t);
    size_t cpus = (size_t)libbpf_num_possible_cpus();
    uint64_t *states = calloc(cpus * words, sizeof(*states));
    int error = states ? bpf_map_lookup_elem(bpf_map__fd(map), &(uint32_t){0}, states) : -ENOMEM;

    *sum = 0;
    for (size_t cpu = 0; cpu < cpus && !error; cpu++)
        *sum += states[cpu * words + total];
    free(states);
    return error;
}

uint64_t tracer_shed_below(struct tracer *tracer, uint64_t ns)
{
    struct span_targets *targets = &tracer->skeleton->bss->targets;
    uint64_t shed = 0;

    /* Outside a storm, the CPUs' states are not pulled from their caches. */
    if (!ns && !targets->shed_below_ns)
        return tracer->shed;
    __atomic_store_n(&targets->shed_below_ns, ns, __ATOMIC_SEQ_CST);
    if (!sum_over_cpus(tracer, TOTAL_SHED, &shed))
        tracer->shed = shed;
    return tracer->shed;
}

/* The records that the programs made, and the events that never became one. */
static int count_generated(const struct tracer *tracer, uint64_t *generated)
{
    int error = sum_over_cpus(tracer, TOTAL_GENERATED, generated);

    *generated += tracer->reported_misses;
    for (int side = 0; side < SIDE_COUNT; side++)
        *generated += tracer->skeleton->bss->losses[side].untraced_threads;
    return error;
}

static uint64_t accounted_for(const struct tracer *tracer)
{
    return tracer->delivered + tracer->reported_misses + tracer->reported_losses[SIDE_LOCAL] +
           tracer->reported_losses[SIDE_REMOTE];
}

int tracer_finish(struct tracer *tracer, const struct feed *feed)
{
    enum side side = main_side(tracer);
    uint64_t generated = 0;

    __atomic_store_n(&tracer->skeleton->bss->targets.stopped, true, __ATOMIC_SEQ_CST);
    for (int attempt = 0; attempt < SETTLE_ATTEMPTS; attempt++) {
        long records = tracer_drain(tracer, feed);
        int error = records < 0 ? (int)records : count_generated(tracer, &generated);

        if (error)
            return error;
        if (generated == accounted_for(tracer))
            break;
        clock_sleep_ns(SETTLE_NS);
    }
    int error = feed_fact(feed, side, FACT_GENERATED, "%" PRIu64, generated);
    return error ? error : feed_fact(feed, side, FACT_DELIVERED, "%" PRIu64, tracer->delivered);
}
