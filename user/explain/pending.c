#include "explain/pending.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "explain/completions.h"
#include "explain/wait_chains.h"

#define MAX_WAITING (1U << 17)
#define MAX_HELD_SPANS (1U << 19)
#define MAX_LESSONS 256 /* gaps learned from, per batch */
/* Covers the error of the clock shift, and a gap that began before the iteration did. */
#define REMOTE_MARGIN_NS (100 * NS_PER_MS)

static void list_parties(struct pending *pending)
{
    pending->party_count = 0;
    pending->has_unseen_parties = false;
    vector_for_each (witness, &pending->witnesses) {
        if (!*witness || (pending->party_count && (*witness)->described.role != ROLE_RESPONDER))
            continue;
        if (pending->party_count == MAX_PARTIES)
            pending->has_unseen_parties = true;
        else
            pending->parties[pending->party_count++] = *witness;
    }
    for (size_t place = 1; place < pending->party_count; place++) {
        struct witness *party = pending->parties[place];

        party->turns.place = (unsigned)place;
        party->turns.party_count = (unsigned)pending->party_count;
        party->turns.shares_clock = party->described.clock == PARTICIPANT_LOCAL;
    }
}

static struct witness *need_witness(struct pending *pending, unsigned participant)
{
    while (unlikely(pending->witnesses.count <= participant))
        if (vector_push(&pending->witnesses, NULL))
            return NULL;
    struct witness **witness = &pending->witnesses.items[participant];

    if (unlikely(!*witness) && (*witness = calloc(1, sizeof(**witness)))) {
        (*witness)->described = participant_apart(participant);
        history_init(&(*witness)->history, participant);
        list_parties(pending);
    }
    return *witness;
}

int pending_init(struct pending *pending, const struct pending_client *client)
{
    *pending = (struct pending){.client = *client, .local_progress.next_index = INT64_MIN};
    return need_witness(pending, PARTICIPANT_LOCAL) ? 0 : -ENOMEM;
}

void pending_free(struct pending *pending)
{
    vector_for_each (witness, &pending->witnesses) {
        if (!*witness)
            continue;
        history_free(&(*witness)->history);
        peer_view_free(&(*witness)->turns);
        vector_free(&(*witness)->new_gaps);
        free(*witness);
    }
    vector_for_each (evidence, &pending->waiting)
        evidence_free(evidence);
    vector_free(&pending->witnesses);
    vector_free(&pending->waiting);
    port_troubles_free(&pending->troubles);
    vector_free(&pending->timeline);
    vector_free(&pending->slices);
}

static int learn_overheads(struct pending *pending, struct witness *witness)
{
    struct history *history = &witness->history;

    vector_for_each (gap, &witness->new_gaps) {
        const struct window window = {gap->start_ns, gap->end_ns, 0, gap->tid, false};

        if (history_misses(history, window))
            continue;
        pending->timeline.count = 0;
        if (history_gather(history, window, &pending->timeline))
            return -ENOMEM;
        timeline_sort(&pending->timeline);
        if (slices_flatten(&pending->timeline, history->participant, &pending->slices))
            return -ENOMEM;
        overheads_learn(&witness->overheads, gap, &pending->slices);
    }
    witness->new_gaps.count = 0;
    overheads_update(&witness->overheads);
    return 0;
}

static int gather(struct pending *pending, struct witness *witness, struct window window,
                  struct evidence *evidence)
{
    struct history *history = &witness->history;
    size_t before = evidence->spans.count;
    int error = history_gather(history, window, &evidence->spans);

    if (!error && evidence->iteration.flags & ITERATION_SLOW)
        error = wait_chains_follow(
            &(struct chain_context){history, pending->client.chains, pending->client.names}, window,
            &evidence->spans);
    pending->held_spans += evidence->spans.count - before;
    enum missing missing = history_misses(history, window);

    evidence->missing = MAX(evidence->missing, missing);
    if (!error && pending->has_samples && evidence->iteration.flags & ITERATION_SLOW)
        error = history_gather_samples(history, window, &evidence->samples);
    return error;
}

static int gather_local(struct pending *pending)
{
    for (; pending->gathered < pending->waiting.count; pending->gathered++) {
        struct evidence *evidence = &pending->waiting.items[pending->gathered];
        const struct iteration *iteration = &evidence->iteration;
        const struct window window = {iteration->start_ns, iteration->end_ns, 0, iteration->tid,
                                      iteration->flags & ITERATION_OPEN};

        if (gather(pending, pending->parties[0], window, evidence))
            return -ENOMEM;
    }
    return 0;
}

static bool involves_peer(const struct series *series)
{
    return series->flags & SERIES_PEER_REPORTS &&
           (series->shape == SHAPE_PING_PONG ||
            (series->shape == SHAPE_ONE_SIDED && series->flags & SERIES_SOFT_TRANSPORT));
}

static bool responders_cover(const struct pending *pending, const struct series *series,
                             const struct iteration *iteration)
{
    for (size_t place = 1; place < pending->party_count; place++)
        if (!peer_view_covers(&pending->parties[place]->turns, series, iteration))
            return false;
    return pending->party_count > 1;
}

/* The first `forced` iterations wait no longer. */
static int join_remote(struct pending *pending, size_t forced)
{
    for (; pending->joined < pending->gathered; pending->joined++) {
        struct evidence *evidence = &pending->waiting.items[pending->joined];
        const struct series *series =
            pending->client.series_of(pending->client.context, evidence->iteration.series);

        if (!involves_peer(series))
            continue;
        bool covered = responders_cover(pending, series, &evidence->iteration);
        if (!covered && pending->joined >= forced)
            break;
        if (!covered || pending->has_unseen_parties)
            evidence->missing = MISSING_ANY;
        for (size_t place = 1; place < pending->party_count; place++) {
            struct window window;

            if (!peer_view_join(&pending->parties[place]->turns, evidence, &window))
                evidence->missing = MISSING_ANY;
            else if (gather(pending, pending->parties[place], window, evidence))
                return -ENOMEM;
        }
    }
    return 0;
}

bool pending_is_on_one_host(const struct pending *pending)
{
    for (size_t place = 0; place < pending->party_count; place++)
        if (pending->parties[place]->described.host != PARTICIPANT_LOCAL)
            return false;
    return pending->party_count > 1;
}

static int judge_ready(struct pending *pending, size_t forced)
{
    const struct pending_client *client = &pending->client;
    size_t done = 0;
    int error = 0;

    for (; done < pending->joined && !error; done++) {
        struct evidence *evidence = &pending->waiting.items[done];

        if (done >= forced && client->is_early(client->context, evidence->iteration.series))
            break;
        pending->held_spans -= evidence->spans.count;
        const struct series *series =
            client->series_of(client->context, evidence->iteration.series);

        pending->troubles.one_host = pending_is_on_one_host(pending);
        evidence->troubles =
            port_troubles_of(&pending->troubles, series, evidence, pending->waiting.count - done);
        if (series->flags & SERIES_SLEEPS)
            completions_cut_to_sleep(&evidence->spans);
        timeline_sort(&evidence->spans);
        error = client->judge(client->context, evidence);
        evidence_free(evidence);
    }
    if (!done)
        return 0;
    pending->joined -= done;
    pending->gathered -= done;
    pending->waiting.count -= done;
    memmove(pending->waiting.items, pending->waiting.items + done,
            pending->waiting.count * sizeof(struct evidence));
    return error;
}

static void forget_remote(struct pending *pending, struct witness *responder)
{
    struct peer_view *peer = &responder->turns;
    struct sync needed = pending->local_progress;

    if (pending->joined < pending->waiting.count) {
        const struct iteration *first = &pending->waiting.items[pending->joined].iteration;

        needed = (struct sync){first->start_ns, first->index, first->series};
    }
    peer_view_forget(peer, needed.series, needed.next_index);
    int64_t before_ns = (int64_t)(needed.keep_from_ns - peer->shift_ns - REMOTE_MARGIN_NS);
    if (peer->has_shift && needed.keep_from_ns && before_ns > 0)
        history_forget(&responder->history, (uint64_t)before_ns);
}

static int advance(struct pending *pending)
{
    bool crowded = pending->waiting.count >= MAX_WAITING || pending->held_spans >= MAX_HELD_SPANS;
    int error = join_remote(pending, 0) ?: judge_ready(pending, crowded ? SIZE_MAX : 0);

    while (!error && pending->gathered &&
           (pending->waiting.count >= MAX_WAITING || pending->held_spans >= MAX_HELD_SPANS))
        error = join_remote(pending, pending->gathered / 4 + 1) ?: judge_ready(pending, SIZE_MAX);
    for (size_t place = 1; place < pending->party_count; place++)
        forget_remote(pending, pending->parties[place]);
    return error;
}

static int add_sync(struct pending *pending, struct witness *witness, const struct sync *sync)
{
    int error = learn_overheads(pending, witness);

    if (witness != pending->parties[0]) {
        witness->turns.progress = *sync;
        witness->turns.has_progress = true;
        return error ?: advance(pending);
    }
    pending->local_progress = *sync;
    error = error ?: gather_local(pending);
    if (sync->keep_from_ns)
        history_forget(&witness->history, sync->keep_from_ns);
    return error ?: advance(pending);
}

/* Without a sync, nothing vouches that an iteration's spans have all come. */
static int gather_unvouched(struct pending *pending)
{
    for (size_t i = pending->gathered; i < pending->waiting.count; i++)
        pending->waiting.items[i].missing = MISSING_ANY;
    return gather_local(pending);
}

static int add_turn(struct witness *responder, const struct iteration *turn)
{
    int refused = peer_view_add_turn(&responder->turns, turn);
    const struct loss loss = {.start_ns = turn->start_ns, .end_ns = turn->end_ns};

    return refused > 0 ? history_add_loss(&responder->history, &loss) : refused;
}

static int add_iteration(struct pending *pending, const struct iteration *iteration)
{
    int error = pending->waiting.count >= 2 * MAX_WAITING
                    ? gather_unvouched(pending) ?: advance(pending)
                    : 0;
    struct evidence evidence = {.iteration = *iteration};

    evidence.iteration.start_ns += iteration->backlog_ns;
    return error ?: vector_push(&pending->waiting, evidence);
}

static int add_span(struct witness *witness, const struct span *span)
{
    /* A passive peer sends no turns to tell its thread by. */
    if (span->tid && !(span->flags & SPAN_HISTORY)) {
        witness->turns.tid = span->tid;
        witness->turns.cpu = span->cpu;
    }
    return history_add_span(&witness->history, span);
}

static int add_gap(struct witness *witness, const struct gap *gap)
{
    if (witness->new_gaps.count < MAX_LESSONS && vector_push(&witness->new_gaps, *gap))
        return -ENOMEM;
    witness->turns.tid = gap->tid;
    return history_add_gap(&witness->history, gap);
}

static int add_counter(struct pending *pending, const struct witness *witness,
                       struct counter counter)
{
    if (witness != pending->parties[0] && !witness->turns.has_shift)
        return 0;
    counter.start_ns += witness->turns.shift_ns;
    counter.end_ns += witness->turns.shift_ns;
    return port_troubles_add(&pending->troubles, witness->history.participant, &counter);
}

static void note_sources(struct witness *witness, const struct fact *fact)
{
    const char *sources = fact->value ?: "";

    if (!text_equal(fact->key, FACT_SOURCES))
        return;
    witness->sees_interruptions = strstr(sources, "irq") && strstr(sources, "fault");
    witness->sees_syscalls = strstr(sources, "syscall");
}

int pending_add(struct pending *pending, const struct event *event)
{
    struct witness *witness = need_witness(pending, event->participant);
    bool is_local = event->participant == PARTICIPANT_LOCAL;

    if (!witness)
        return -ENOMEM;
    switch (event->type) {
    case EVENT_SPAN:
        return add_span(witness, &event->span);
    case EVENT_GAP:
        return add_gap(witness, &event->gap);
    case EVENT_ITERATION:
        return is_local ? add_iteration(pending, &event->iteration)
                        : add_turn(witness, &event->iteration);
    case EVENT_SAMPLE:
        pending->has_samples = true;
        return history_add_sample(&witness->history, &event->sample);
    case EVENT_LOSS:
        return history_add_loss(&witness->history, &event->loss);
    case EVENT_SYNC:
        return add_sync(pending, witness, &event->sync);
    case EVENT_COUNTER:
        return add_counter(pending, witness, event->counter);
    case EVENT_CLOCK_OFFSET:
        if (!is_local)
            peer_view_set_shift(&witness->turns, &event->clock_offset);
        return 0;
    case EVENT_FACT:
        note_sources(witness, &event->fact);
        return 0;
    case EVENT_PARTICIPANT:
        witness->described = event->described;
        list_parties(pending);
        return 0;
    default:
        return 0;
    }
}

int pending_finish(struct pending *pending)
{
    return gather_unvouched(pending) ?: join_remote(pending, SIZE_MAX) ?: judge_ready(pending, SIZE_MAX);
}
