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

void docket_init(struct docket *docket, const struct docket_client *client)
{
    memset(docket, 0, sizeof(*docket));
    docket->client = *client;
    docket->local_progress.next_index = INT64_MIN;
    for (int side = 0; side < SIDE_COUNT; side++)
        history_init(&docket->histories[side], side);
}

void docket_free(struct docket *docket)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        history_free(&docket->histories[side]);
        vector_free(&docket->new_gaps[side]);
    }
    vector_for_each (evidence, &docket->waiting)
        evidence_free(evidence);
    peer_view_free(&docket->peer);
    vector_free(&docket->waiting);
    vector_free(&docket->troubles);
    vector_free(&docket->timeline);
    vector_free(&docket->slices);
}

static int learn_overheads(struct docket *docket, enum side side)
{
    struct history *history = &docket->histories[side];

    vector_for_each (gap, &docket->new_gaps[side]) {
        const struct window window = {gap->start_ns, gap->end_ns, 0, gap->tid};

        if (history_misses(history, window))
            continue;
        docket->timeline.count = 0;
        if (history_gather(history, window, &docket->timeline))
            return -ENOMEM;
        timeline_sort(&docket->timeline);
        if (slices_flatten(&docket->timeline, side, &docket->slices))
            return -ENOMEM;
        overheads_learn(&docket->overheads[side], gap, &docket->slices);
    }
    docket->new_gaps[side].count = 0;
    overheads_update(&docket->overheads[side]);
    return 0;
}

static int gather(struct docket *docket, enum side side, struct window window,
                  struct evidence *evidence)
{
    struct history *history = &docket->histories[side];
    size_t before = evidence->spans.count;
    int error = history_gather(history, window, &evidence->spans);

    docket->held_spans += evidence->spans.count - before;
    evidence->incomplete |= history_misses(history, window);
    if (!error && docket->has_samples && evidence->iteration.flags & ITERATION_SLOW)
        error = history_gather_samples(history, window, &evidence->samples);
    return error;
}

static int gather_local(struct docket *docket)
{
    for (; docket->gathered < docket->waiting.count; docket->gathered++) {
        struct evidence *evidence = &docket->waiting.items[docket->gathered];
        const struct iteration *iteration = &evidence->iteration;
        const struct window window = {iteration->start_ns, iteration->end_ns, 0, iteration->tid};

        if (gather(docket, SIDE_LOCAL, window, evidence))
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
static int join_remote(struct docket *docket, size_t forced)
{
    for (; docket->joined < docket->gathered; docket->joined++) {
        struct evidence *evidence = &docket->waiting.items[docket->joined];
        const struct series *series =
            docket->client.series_of(docket->client.context, evidence->iteration.series);
        struct window window;

        if (!involves_peer(series))
            continue;
        bool covered = peer_view_covers(&docket->peer, series, &evidence->iteration);
        if (!covered && docket->joined >= forced)
            break;
        bool joined = peer_view_join(&docket->peer, series, evidence, &window);
        evidence->incomplete |= !covered || !joined;
        if (joined && gather(docket, SIDE_REMOTE, window, evidence))
            return -ENOMEM;
    }
    return 0;
}

static bool overlaps(const struct counter *counter, const struct iteration *iteration)
{
    return counter->start_ns <= iteration->end_ns && counter->end_ns >= iteration->start_ns;
}

/* A counter is read seldom. Its rise is laid to the longest iterations of its interval only. */
static uint8_t troubles_of(struct docket *docket, const struct evidence *evidence)
{
    uint8_t troubles = 0;

    vector_for_each (trouble, &docket->troubles) {
        if (!overlaps(&trouble->counter, &evidence->iteration))
            continue;
        if (!trouble->longest_ns)
            vector_for_each (other, &docket->waiting)
                if (overlaps(&trouble->counter, &other->iteration))
                    trouble->longest_ns = MAX(trouble->longest_ns, evidence_duration(other) | 1);
        if (evidence_duration(evidence) >= trouble->longest_ns / 4)
            troubles |= 1U << trouble->counter.role;
    }
    return troubles;
}

static int judge_ready(struct docket *docket, size_t forced)
{
    const struct docket_client *client = &docket->client;
    size_t done = 0;
    int error = 0;

    for (; done < docket->joined && !error; done++) {
        struct evidence *evidence = &docket->waiting.items[done];

        if (done >= forced && client->is_early(client->context, evidence->iteration.series))
            break;
        docket->held_spans -= evidence->spans.count;
        evidence->troubles = troubles_of(docket, evidence);
        timeline_sort(&evidence->spans);
        error = client->judge(client->context, evidence);
        evidence_free(evidence);
    }
    if (!done)
        return 0;
    docket->joined -= done;
    docket->gathered -= done;
    docket->waiting.count -= done;
    memmove(docket->waiting.items, docket->waiting.items + done,
            docket->waiting.count * sizeof(struct evidence));
    return error;
}

static void forget_remote(struct docket *docket)
{
    struct peer_view *peer = &docket->peer;
    struct sync needed = docket->local_progress;

    if (docket->joined < docket->waiting.count) {
        const struct iteration *first = &docket->waiting.items[docket->joined].iteration;

        needed = (struct sync){first->start_ns, first->index, first->series};
    }
    peer_view_forget(peer, needed.series, needed.next_index);
    int64_t before_ns = (int64_t)(needed.keep_from_ns - peer->shift_ns - REMOTE_MARGIN_NS);
    if (peer->has_shift && needed.keep_from_ns && before_ns > 0)
        history_forget(&docket->histories[SIDE_REMOTE], (uint64_t)before_ns);
}

static int advance(struct docket *docket)
{
    bool crowded = docket->waiting.count >= MAX_WAITING || docket->held_spans >= MAX_HELD_SPANS;
    int error = join_remote(docket, 0) ?: judge_ready(docket, crowded ? SIZE_MAX : 0);

    while (!error && docket->gathered &&
           (docket->waiting.count >= MAX_WAITING || docket->held_spans >= MAX_HELD_SPANS))
        error = join_remote(docket, docket->gathered / 4 + 1) ?: judge_ready(docket, SIZE_MAX);
    forget_remote(docket);
    return error;
}

static int add_sync(struct docket *docket, enum side side, const struct sync *sync)
{
    int error = learn_overheads(docket, side);

    if (side == SIDE_REMOTE) {
        docket->peer.progress = *sync;
        docket->peer.has_progress = true;
        return error ?: advance(docket);
    }
    docket->local_progress = *sync;
    error = error ?: gather_local(docket);
    if (sync->keep_from_ns)
        history_forget(&docket->histories[SIDE_LOCAL], sync->keep_from_ns);
    return error ?: advance(docket);
}

/* Without a sync, nothing vouches that an iteration's spans have all come. */
static int gather_unvouched(struct docket *docket)
{
    for (size_t i = docket->gathered; i < docket->waiting.count; i++)
        docket->waiting.items[i].incomplete = true;
    return gather_local(docket);
}

static int add_iteration(struct docket *docket, const struct event *event)
{
    const struct iteration *iteration = &event->iteration;

    if (event->side == SIDE_REMOTE) {
        int refused = peer_view_add_turn(&docket->peer, iteration);
        const struct loss loss = {iteration->start_ns, iteration->end_ns, 0};

        return refused > 0 ? history_add_loss(&docket->histories[SIDE_REMOTE], &loss) : refused;
    }
    int error =
        docket->waiting.count >= 2 * MAX_WAITING ? gather_unvouched(docket) ?: advance(docket) : 0;
    return error ?: vector_push(&docket->waiting, (struct evidence){.iteration = *iteration});
}

static int add_gap(struct docket *docket, enum side side, const struct gap *gap)
{
    if (docket->new_gaps[side].count < MAX_LESSONS && vector_push(&docket->new_gaps[side], *gap))
        return -ENOMEM;
    if (side == SIDE_REMOTE)
        docket->peer.tid = gap->tid;
    return history_add_gap(&docket->histories[side], gap);
}

static int add_counter(struct docket *docket, enum side side, struct counter counter)
{
    if (!counter.increase || counter.role > COUNTER_PAUSE ||
        (side == SIDE_REMOTE && !docket->peer.has_shift))
        return 0;
    if (side == SIDE_REMOTE) {
        counter.start_ns += docket->peer.shift_ns;
        counter.end_ns += docket->peer.shift_ns;
    }
    if (docket->troubles.count == MAX_TROUBLES)
        memmove(docket->troubles.items, docket->troubles.items + 1,
                --docket->troubles.count * sizeof(struct trouble));
    return vector_push(&docket->troubles, (struct trouble){counter, 0});
}

int docket_add(struct docket *docket, const struct event *event)
{
    struct history *history = &docket->histories[event->side];

    switch (event->type) {
    case EVENT_SPAN:
        /* A passive peer sends no turns to tell its thread by. */
        if (event->side == SIDE_REMOTE && event->span.tid) {
            docket->peer.tid = event->span.tid;
            docket->peer.cpu = event->span.cpu;
        }
        return history_add_span(history, &event->span);
    case EVENT_GAP:
        return add_gap(docket, event->side, &event->gap);
    case EVENT_ITERATION:
        return add_iteration(docket, event);
    case EVENT_SAMPLE:
        docket->has_samples = true;
        return history_add_sample(history, &event->sample);
    case EVENT_LOSS:
        return history_add_loss(history, &event->loss);
    case EVENT_SYNC:
        return add_sync(docket, event->side, &event->sync);
    case EVENT_COUNTER:
        return add_counter(docket, event->side, event->counter);
    case EVENT_CLOCK_OFFSET:
        peer_view_set_shift(&docket->peer, &event->clock_offset);
        return 0;
    default:
        return 0;
    }
}

int docket_finish(struct docket *docket)
{
    return gather_unvouched(docket) ?: join_remote(docket, SIZE_MAX) ?: judge_ready(docket, SIZE_MAX);
}
