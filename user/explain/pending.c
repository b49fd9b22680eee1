#include "explain/pending.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

#define MAX_WAITING (1U << 17)
#define MAX_HELD_SPANS (1U << 19)
#define MAX_LESSONS 256 /* gaps learned from, per batch */
#define MAX_TROUBLES 256
/* Covers the error of the clock shift, and a gap that began before the iteration did. */
#define REMOTE_MARGIN_NS (100 * NS_PER_MS)

void pending_init(struct pending *pending, const struct pending_client *client)
{
    memset(pending, 0, sizeof(*pending));
    pending->client = *client;
    pending->local_progress.next_index = INT64_MIN;
    for (int side = 0; side < SIDE_COUNT; side++)
        history_init(&pending->histories[side], side);
}

void pending_free(struct pending *pending)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        history_free(&pending->histories[side]);
        vector_free(&pending->new_gaps[side]);
    }
    vector_for_each (evidence, &pending->waiting)
        evidence_free(evidence);
    peer_view_free(&pending->peer);
    vector_free(&pending->waiting);
    vector_free(&pending->troubles);
    vector_free(&pending->timeline);
    vector_free(&pending->slices);
}

static int learn_overheads(struct pending *pending, enum side side)
{
    struct history *history = &pending->histories[side];

    vector_for_each (gap, &pending->new_gaps[side]) {
        const struct window window = {gap->start_ns, gap->end_ns, 0, gap->tid};

        if (history_misses(history, window))
            continue;
        pending->timeline.count = 0;
        if (history_gather(history, window, &pending->timeline))
            return -ENOMEM;
        timeline_sort(&pending->timeline);
        if (slices_flatten(&pending->timeline, side, &pending->slices))
            return -ENOMEM;
        overheads_learn(&pending->overheads[side], gap, &pending->slices);
    }
    pending->new_gaps[side].count = 0;
    overheads_update(&pending->overheads[side]);
    return 0;
}

static int gather(struct pending *pending, enum side side, struct window window,
                  struct evidence *evidence)
{
    struct history *history = &pending->histories[side];
    size_t before = evidence->spans.count;
    int error = history_gather(history, window, &evidence->spans);

    pending->held_spans += evidence->spans.count - before;
    evidence->incomplete |= history_misses(history, window);
    if (!error && pending->has_samples && evidence->iteration.flags & ITERATION_SLOW)
        error = history_gather_samples(history, window, &evidence->samples);
    return error;
}

static int gather_local(struct pending *pending)
{
    for (; pending->gathered < pending->waiting.count; pending->gathered++) {
        struct evidence *evidence = &pending->waiting.items[pending->gathered];
        const struct iteration *iteration = &evidence->iteration;
        const struct window window = {iteration->start_ns, iteration->end_ns, 0, iteration->tid};

        if (gather(pending, SIDE_LOCAL, window, evidence))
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

/* The first `forced` iterations wait no longer. */
static int join_remote(struct pending *pending, size_t forced)
{
    for (; pending->joined < pending->gathered; pending->joined++) {
        struct evidence *evidence = &pending->waiting.items[pending->joined];
        const struct series *series =
            pending->client.series_of(pending->client.context, evidence->iteration.series);
        struct window window;

        if (!involves_peer(series))
            continue;
        bool covered = peer_view_covers(&pending->peer, series, &evidence->iteration);
        if (!covered && pending->joined >= forced)
            break;
        bool joined = peer_view_join(&pending->peer, series, evidence, &window);
        evidence->incomplete |= !covered || !joined;
        if (joined && gather(pending, SIDE_REMOTE, window, evidence))
            return -ENOMEM;
    }
    return 0;
}

static bool overlaps(const struct counter *counter, const struct iteration *iteration)
{
    return counter->start_ns <= iteration->end_ns && counter->end_ns >= iteration->start_ns;
}

/* A counter is read seldom. Its rise is laid to the longest iterations of its interval only. */
static uint8_t troubles_of(struct pending *pending, const struct evidence *evidence)
{
    uint8_t troubles = 0;

    vector_for_each (trouble, &pending->troubles) {
        if (!overlaps(&trouble->counter, &evidence->iteration))
            continue;
        if (!trouble->longest_ns)
            vector_for_each (other, &pending->waiting)
                if (overlaps(&trouble->counter, &other->iteration))
                    trouble->longest_ns = MAX(trouble->longest_ns, evidence_duration(other) | 1);
        if (evidence_duration(evidence) >= trouble->longest_ns / 4)
            troubles |= 1U << trouble->counter.role;
    }
    return troubles;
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
        evidence->troubles = troubles_of(pending, evidence);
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

static void forget_remote(struct pending *pending)
{
    struct peer_view *peer = &pending->peer;
    struct sync needed = pending->local_progress;

    if (pending->joined < pending->waiting.count) {
        const struct iteration *first = &pending->waiting.items[pending->joined].iteration;

        needed = (struct sync){first->start_ns, first->index, first->series};
    }
    peer_view_forget(peer, needed.series, needed.next_index);
    int64_t before_ns = (int64_t)(needed.keep_from_ns - peer->shift_ns - REMOTE_MARGIN_NS);
    if (peer->has_shift && needed.keep_from_ns && before_ns > 0)
        history_forget(&pending->histories[SIDE_REMOTE], (uint64_t)before_ns);
}

static int advance(struct pending *pending)
{
    bool crowded = pending->waiting.count >= MAX_WAITING || pending->held_spans >= MAX_HELD_SPANS;
    int error = join_remote(pending, 0) ?: judge_ready(pending, crowded ? SIZE_MAX : 0);

    while (!error && pending->gathered &&
           (pending->waiting.count >= MAX_WAITING || pending->held_spans >= MAX_HELD_SPANS))
        error = join_remote(pending, pending->gathered / 4 + 1) ?: judge_ready(pending, SIZE_MAX);
    forget_remote(pending);
    return error;
}

static int add_sync(struct pending *pending, enum side side, const struct sync *sync)
{
    int error = learn_overheads(pending, side);

    if (side == SIDE_REMOTE) {
        pending->peer.progress = *sync;
        pending->peer.has_progress = true;
        return error ?: advance(pending);
    }
    pending->local_progress = *sync;
    error = error ?: gather_local(pending);
    if (sync->keep_from_ns)
        history_forget(&pending->histories[SIDE_LOCAL], sync->keep_from_ns);
    return error ?: advance(pending);
}

/* Without a sync, nothing vouches that an iteration's spans have all come. */
static int gather_unvouched(struct pending *pending)
{
    for (size_t i = pending->gathered; i < pending->waiting.count; i++)
        pending->waiting.items[i].incomplete = true;
    return gather_local(pending);
}

static int add_iteration(struct pending *pending, const struct event *event)
{
    const struct iteration *iteration = &event->iteration;

    if (event->side == SIDE_REMOTE) {
        int refused = peer_view_add_turn(&pending->peer, iteration);
        const struct loss loss = {iteration->start_ns, iteration->end_ns, 0};

        return refused > 0 ? history_add_loss(&pending->histories[SIDE_REMOTE], &loss) : refused;
    }
    int error = pending->waiting.count >= 2 * MAX_WAITING
                    ? gather_unvouched(pending) ?: advance(pending)
                    : 0;
    return error ?: vector_push(&pending->waiting, (struct evidence){.iteration = *iteration});
}

static int add_gap(struct pending *pending, enum side side, const struct gap *gap)
{
    if (pending->new_gaps[side].count < MAX_LESSONS && vector_push(&pending->new_gaps[side], *gap))
        return -ENOMEM;
    if (side == SIDE_REMOTE)
        pending->peer.tid = gap->tid;
    return history_add_gap(&pending->histories[side], gap);
}

static int add_counter(struct pending *pending, enum side side, struct counter counter)
{
    if (!counter.increase || counter.role > COUNTER_PAUSE ||
        (side == SIDE_REMOTE && !pending->peer.has_shift))
        return 0;
    if (side == SIDE_REMOTE) {
        counter.start_ns += pending->peer.shift_ns;
        counter.end_ns += pending->peer.shift_ns;
    }
    if (pending->troubles.count == MAX_TROUBLES)
        memmove(pending->troubles.items, pending->troubles.items + 1,
                --pending->troubles.count * sizeof(struct trouble));
    return vector_push(&pending->troubles, (struct trouble){counter, 0});
}

int pending_add(struct pending *pending, const struct event *event)
{
    struct history *history = &pending->histories[event->side];

    switch (event->type) {
    case EVENT_SPAN:
        /* A passive peer sends no turns to tell its thread by. */
        if (event->side == SIDE_REMOTE && event->span.tid) {
            pending->peer.tid = event->span.tid;
            pending->peer.cpu = event->span.cpu;
        }
        return history_add_span(history, &event->span);
    case EVENT_GAP:
        return add_gap(pending, event->side, &event->gap);
    case EVENT_ITERATION:
        return add_iteration(pending, event);
    case EVENT_SAMPLE:
        pending->has_samples = true;
        return history_add_sample(history, &event->sample);
    case EVENT_LOSS:
        return history_add_loss(history, &event->loss);
    case EVENT_SYNC:
        return add_sync(pending, event->side, &event->sync);
    case EVENT_COUNTER:
        return add_counter(pending, event->side, event->counter);
    case EVENT_CLOCK_OFFSET:
        peer_view_set_shift(&pending->peer, &event->clock_offset);
        return 0;
    default:
        return 0;
    }
}

int pending_finish(struct pending *pending)
{
    return gather_unvouched(pending) ?: join_remote(pending, SIZE_MAX) ?: judge_ready(pending, SIZE_MAX);
}
