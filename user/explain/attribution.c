#include "explain/attribution.h"

#include <errno.h>

#include "base/scale.h"
#include "explain/carrier.h"
#include "explain/stages.h"

/* The time of any further culprits of one iteration stays unexplained. */
#define MAX_CAUSES 256
#define STORM_VISITS 8
#define LEAST_CODE_PART 20
#define LEAST_CODE_NS 50000
/* In a virtual machine, the host may have to find a page too, after the fault has returned. */
#define HIDDEN_FAULT_NS 4000

struct cause_names cause_names_of(struct names *names)
{
    return (struct cause_names){
        .stall = names_intern(names, NAME_STALL),
        .sampling = names_intern(names, "--sample"),
        .own_code = names_intern(names, NAME_OWN_CODE),
        .idle_exit = names_intern(names, NAME_IDLE_EXIT),
        .bandwidth = names_intern(names, "CPU bandwidth limit"),
        .fabric = names_intern(names, "NIC or wire"),
        .soft_fabric = names_intern(names, NAME_SOFT_FABRIC),
        .soft_queue = names_intern(names, "queued in the software device"),
        .far_wake_up = names_intern(names, NAME_FAR_WAKE_UP),
        .completion = names_intern(names, NAME_COMPLETION_INTERRUPT),
        .untimed_fabric = names_intern(names, "NIC, wire or " NAME_COMPLETION_INTERRUPT),
        .network = names_intern(names, "network"),
        .unseen_peer = names_intern(names, "NIC, wire or the untraced peer"),
        .shared_memory = names_intern(names, "shared memory"),
        .way_out = names_intern(names, "on the way out"),
        .way_back = names_intern(names, "on the way back"),
        .troubles = {[COUNTER_RETRY] = names_intern(names, "retransmission"),
                     [COUNTER_RNR] = names_intern(names, "receiver not ready (RNR)"),
                     [COUNTER_SEQUENCE_ERROR] = names_intern(names, "packet sequence error"),
                     [COUNTER_LOST_DATAGRAM] = names_intern(names, "lost datagram")},
    };
}

/* An idle CPU preempts nobody: why the thread was queued there tells what it waited for. */
static void blame_idle(const struct cause_names *names, const struct span *wait,
                       struct culprit *culprit)
{
    *culprit = (struct culprit){.cpu = culprit->cpu, .participant = culprit->participant};
    if (wait && wait->flags & SPAN_MIGRATED) {
        culprit->kind = KIND_PREEMPT;
        culprit->name = wait->name;
    } else if (wait && !(wait->flags & SPAN_WOKEN)) {
        culprit->kind = KIND_THROTTLED;
        culprit->name = names->bandwidth;
    } else {
        culprit->kind = KIND_BLOCKED;
        culprit->name = names->idle_exit;
    }
}

static struct culprit culprit_of(const struct circumstances *circumstances,
                                 const struct slice *slice, const struct party *party)
{
    uint16_t participant = party->participant;
    const struct span *span = slice->span;

    if (!span)
        return (struct culprit){.name = circumstances->names->stall,
                                .cpu = party->cpu,
                                .kind = KIND_STALL,
                                .participant = participant};
    if (slice_is_root(slice) && slice->wait) {
        struct culprit sleep = culprit_of_span(slice->wait, participant);

        sleep.root = slice_entry(slice)->root;
        sleep.self = sleep.root && sleep.root->culprit.self;
        return sleep;
    }
    struct culprit culprit = culprit_of_span(span, participant);
    if (span->flags & SPAN_IDLE)
        blame_idle(circumstances->names, slice->wait, &culprit);
    /* Any worker of the pool may carry a message: the function is what they have in common. */
    if (span->flags & SPAN_TRANSPORT &&
        (circumstances->series->flags & SERIES_SOFT_TRANSPORT || slice->kind == KIND_TRANSPORT))
        culprit = (struct culprit){.name = span->detail ?: span->name,
                                   .cpu = span->cpu,
                                   .kind = KIND_TRANSPORT,
                                   .participant = participant};
    return culprit;
}

/* The span of the thread itself, which for a root is the sleep around it. */
static const struct span *own_span(const struct slice *slice)
{
    return slice_is_root(slice) && slice->wait ? slice->wait : slice->span;
}

/* With completion events or a blocking socket, being asleep is the way to poll. Waking is not. */
static void excuse_sleeps(const struct cause_names *names, struct slices *slices)
{
    vector_for_each (slice, slices) {
        const struct span *own = own_span(slice);

        if (slice->kind == KIND_BLOCKED && !own->address && own->name != names->idle_exit &&
            own->name != names->far_wake_up && own->name != names->completion)
            slice->kind = KIND_UNKNOWN;
    }
}

static int cut_slices(const struct circumstances *circumstances, const struct evidence *evidence,
                      struct attribution_scratch *scratch)
{
    for (size_t place = 0; place < circumstances->party_count; place++) {
        const struct party *party = &circumstances->parties[place];
        bool sees_all = party->fully_traced && !evidence_is_incomplete(evidence);
        int error = slices_flatten(&evidence->spans, party->participant, &scratch->traced);

        if (circumstances->series->flags & SERIES_SLEEPS || stages_await_event(&evidence->spans))
            excuse_sleeps(circumstances->names, &scratch->traced);
        if (stages_exist(&evidence->spans))
            stages_weigh(&scratch->traced, sees_all);
        error = error
                    ?: overheads_fill_gaps(party->overheads, &evidence->spans, party->participant,
                                           &scratch->traced, sees_all ? KIND_STALL : KIND_UNKNOWN,
                                           &scratch->slices[place]);
        if (error)
            return error;
    }
    return 0;
}

static struct claim *claim_of(struct claim_list *list, const struct culprit *culprit)
{
    vector_for_each (claim, list)
        if (culprit_same(&claim->cause.culprit, culprit))
            return claim;
    if (list->count == MAX_CAUSES)
        return NULL;
    list->items[list->count] = (struct claim){.cause.culprit = *culprit};
    return &list->items[list->count++];
}

static void add_slice(struct claim *claim, const struct culprit *culprit, const struct slice *slice)
{
    struct cause *cause = &claim->cause;

    if (!cause->ns && slice->critical_ns) {
        cause->culprit = *culprit;
        cause->start_ns = slice->start_ns;
        cause->address = slice->span && !span_is_stage(slice->span) ? own_span(slice)->address : 0;
        cause->stack = slice->span ? own_span(slice)->stack : NULL;
    }
    cause->ns += slice->critical_ns;
    cause->traced_ns += slice->traced ? slice->critical_ns : 0;
}

static int sum_by_culprit(const struct circumstances *circumstances,
                          const struct iteration *iteration,
                          const struct slices slices[MAX_PARTIES], struct claim_list *list)
{
    list->count = 0;
    if (vector_reserve(list, MAX_CAUSES))
        return -ENOMEM;
    for (size_t place = 0; place < circumstances->party_count; place++) {
        vector_for_each (slice, &slices[place]) {
            uint64_t inside_ns = SATURATING_SUB(MIN(slice->end_ns, iteration->end_ns),
                                                MAX(slice->start_ns, iteration->start_ns));

            if (!inside_ns || slice->kind == KIND_UNKNOWN)
                continue;
            struct culprit culprit =
                culprit_of(circumstances, slice, &circumstances->parties[place]);
            struct claim *claim = claim_of(list, &culprit);
            if (!claim)
                continue;
            add_slice(claim, &culprit, slice);
            claim->whole_ns += inside_ns;
            claim->visits += slice == slices[place].items || slice[-1].end_ns < slice->start_ns;
        }
    }
    return 0;
}

/*
 * A marked program has no clock gaps to show what an event costs outside its tracepoints. But many
 * like events in one iteration are themselves evidence, within what one of them can cost.
 */
static uint64_t hidden_cost(const struct claim *claim)
{
    enum kind kind = claim->cause.culprit.kind;

    if (claim->visits < STORM_VISITS || kind == KIND_SOFTIRQ)
        return 0;
    if (kind_is_interrupt(kind))
        return MIN(claim->cause.ns * HIDDEN_INTERRUPT_FACTOR, claim->visits * OVERHEAD_MOST_NS);
    uint64_t ns = CLAMP(claim->visits * HIDDEN_FAULT_NS, claim->cause.ns,
                        HIDDEN_FAULT_FACTOR * claim->cause.ns);

    return kind == KIND_FAULT ? MIN(ns, claim->visits * OVERHEAD_MOST_NS) : 0;
}

/* Under a software device, the kernel work that every iteration holds is that device. */
static bool is_routine_transport(const struct series *series, const struct culprit *culprit)
{
    return series->flags & SERIES_SOFT_TRANSPORT &&
           (culprit->kind == KIND_SYSCALL || culprit->kind == KIND_SOFTIRQ ||
            culprit->kind == KIND_IRQ);
}

/* A routine wait that has several roots or wakers is taken off them together, and not off each. */
static void share_usual_time(const struct baseline *baseline, struct claim_list *list)
{
    vector_for_each (claim, list) {
        const struct culprit *culprit = &claim->cause.culprit;
        uint64_t usual_ns = claim->cause.ns ? baseline_ns(baseline, culprit) : 0;
        uint64_t all_ns = 0;

        for (size_t i = 0; usual_ns && i < list->count; i++)
            if (baseline_is_one_work(&list->items[i].cause.culprit, culprit))
                all_ns += list->items[i].whole_ns;
        claim->usual_ns =
            all_ns > claim->whole_ns ? scale(usual_ns, claim->whole_ns, all_ns) : usual_ns;
    }
}

static void subtract_baseline(const struct circumstances *circumstances,
                              const struct iteration *iteration, struct claim_list *list)
{
    const struct series *series = circumstances->series;
    size_t kept = 0;

    share_usual_time(circumstances->baseline, list);
    vector_for_each (claim, list) {
        struct cause *cause = &claim->cause;
        uint64_t usual_ns = claim->usual_ns;
        uint64_t traced_ns = cause->traced_ns;

        cause_reduce(cause, SATURATING_SUB(claim->whole_ns, usual_ns));
        claim->usual_ns = series->shape == SHAPE_MARKED ? traced_ns - cause->traced_ns : 0;
        if (usual_ns && is_routine_transport(series, &cause->culprit))
            cause->culprit.kind = KIND_TRANSPORT;
        if (series->shape == SHAPE_ONE_SIDED && cause->culprit.participant != PARTICIPANT_LOCAL &&
            cause->culprit.kind != KIND_TRANSPORT)
            continue;
        cause->start_ns = MAX(cause->start_ns, iteration->start_ns);
        claim->hidden_ns = series->shape == SHAPE_MARKED ? hidden_cost(claim) : 0;
        if (cause->ns || claim->usual_ns)
            list->items[kept++] = *claim;
    }
    list->count = kept;
}

/* An iteration that was raised while open has a span from then too, and the last is longest. */
static const struct timeline_span *sampled_span(const struct evidence *evidence)
{
    const struct timeline_span *longest = NULL;

    vector_for_each (entry, &evidence->spans)
        if (entry->role == TIMELINE_OWN && entry->span.flags & SPAN_SAMPLED &&
            entry->span.start_ns == evidence->iteration.start_ns &&
            (!longest || entry->span.end_ns > longest->span.end_ns))
            longest = entry;
    return longest;
}

/* Sampled time takes only what no traced event claims. Omitted events are off it already. */
static void claim_code(const struct evidence *evidence, struct claims *claims)
{
    uint64_t excess_ns = SATURATING_SUB(evidence_duration(evidence), claims->median_ns);
    const struct timeline_span *entry =
        evidence->missing == MISSING_ANY ? NULL : sampled_span(evidence);

    if (!entry)
        return;
    const struct span *span = &entry->span;

    /* A little is what events cost outside their tracepoints, the sample's own among them. */
    claims->least_rest_ns = MAX(excess_ns / LEAST_CODE_PART, LEAST_CODE_NS);
    claims->rest = (struct cause){.culprit = culprit_of_span(span, entry->participant),
                                  .start_ns = span->start_ns,
                                  .ns = span->end_ns - span->start_ns,
                                  .stack = span->stack};
}

int attribution_claim(const struct circumstances *circumstances, const struct evidence *evidence,
                      struct attribution_scratch *scratch, struct claims *claims)
{
    int error = cut_slices(circumstances, evidence, scratch);

    if (error)
        return error;
    struct flight flight = critical_path_mark(circumstances->series, evidence, scratch->slices);
    claims->median_ns = circumstances->series->median_ns;
    claims->are_inherited = false;
    carrier_claim(circumstances, evidence, flight, claims);
    if (!stages_exist(&evidence->spans)) /* samples would name the loop that polls */
        claim_code(evidence, claims);
    error = sum_by_culprit(circumstances, &evidence->iteration, scratch->slices, &claims->list);
    if (!error)
        subtract_baseline(circumstances, &evidence->iteration, &claims->list);
    return error;
}

int attribution_learn(const struct circumstances *circumstances, const struct evidence *reference,
                      struct attribution_scratch *scratch, struct claims *claims,
                      struct baseline *baseline)
{
    int error = cut_slices(circumstances, reference, scratch);

    if (error)
        return error;
    error = sum_by_culprit(circumstances, &reference->iteration, scratch->slices, &claims->list);
    baseline_begin(baseline);
    vector_for_each (claim, &claims->list)
        error = error ?: baseline_add(baseline, &claim->cause.culprit, claim->whole_ns);
    return error;
}

/* The time for which a responder held the message, and the kernel did not hold the responder. */
static uint64_t answering_ns(const struct turn *turn, const struct slices *slices)
{
    uint64_t ns = turn->state == TURN_TIMED ? SATURATING_SUB(turn->replied_ns, turn->seen_ns) : 0;

    vector_for_each (slice, slices)
        if (slice->kind != KIND_UNKNOWN)
            ns = SATURATING_SUB(ns, SATURATING_SUB(MIN(slice->end_ns, turn->replied_ns),
                                                   MAX(slice->start_ns, turn->seen_ns)));
    return ns;
}

int attribution_split(const struct circumstances *circumstances, const struct evidence *reference,
                      struct attribution_scratch *scratch, struct claims *claims,
                      struct baseline *typical)
{
    struct culprit code = {.name = circumstances->names->own_code, .kind = KIND_CODE};
    const struct culprit carrier = carrier_usual(circumstances, reference);
    int error = cut_slices(circumstances, reference, scratch);

    if (error)
        return error;
    uint64_t flight_ns = critical_path_mark(circumstances->series, reference, scratch->slices).ns;
    uint64_t left_ns = SATURATING_SUB(evidence_duration(reference), flight_ns);

    baseline_begin(typical);
    error = sum_by_culprit(circumstances, &reference->iteration, scratch->slices, &claims->list)
                ?: baseline_add(typical, &carrier, flight_ns);
    vector_for_each (claim, &claims->list) {
        const struct culprit *culprit = &claim->cause.culprit;

        /* A gap that most iterations have is a slow call of the loop, and no stall. */
        code.participant = culprit->participant;
        left_ns = SATURATING_SUB(left_ns, claim->cause.ns);
        error = error
                    ?: baseline_add(typical, culprit->kind == KIND_STALL ? &code : culprit,
                                    claim->cause.ns);
    }
    for (size_t place = circumstances->party_count; place-- > 0 && !error;) {
        uint64_t ns =
            place
                ? MIN(answering_ns(&reference->turns[place - 1], &scratch->slices[place]), left_ns)
                : left_ns;

        code.participant = circumstances->parties[place].participant;
        error = baseline_add(typical, &code, ns);
        left_ns -= ns;
    }
    return error;
}

void attribution_scratch_free(struct attribution_scratch *scratch)
{
    vector_free(&scratch->traced);
    for (size_t place = 0; place < MAX_PARTIES; place++)
        vector_free(&scratch->slices[place]);
}
