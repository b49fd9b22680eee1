#include "explain/critical_path.h"

/* A receiver that polls for this many gap floors, and finds nothing, was not yet being awaited. */
#define POLLING_FLOORS 2

struct path {
    uint64_t polling_slack_ns;
    uint64_t flight_slack_ns;
    bool soft;
    bool sleeps; /* so a message is under way only while its receiver sleeps */
};

static void take(struct slices *slices, uint64_t from_ns, uint64_t to_ns)
{
    vector_for_each (slice, slices)
        slice->critical_ns +=
            SATURATING_SUB(MIN(slice->end_ns, to_ns), MAX(slice->start_ns, from_ns));
}

/* Goes backwards through one party's slices. */
struct cursor {
    struct slice *items;
    size_t count;
};

static struct cursor cursor_of(const struct slices *slices)
{
    return slices ? (struct cursor){slices->items, slices->count} : (struct cursor){0};
}

static struct slice *last_before(struct cursor *cursor, uint64_t instant_ns)
{
    if (!cursor->items)
        return NULL;
    while (cursor->count && (cursor->items[cursor->count - 1].start_ns >= instant_ns ||
                             slice_awaits_message(&cursor->items[cursor->count - 1])))
        cursor->count--;
    return cursor->count ? &cursor->items[cursor->count - 1] : NULL;
}

struct walk {
    uint64_t reached_ns;
    uint64_t taken_ns;
};

/*
 * Takes the chain of slices that ends where the receiver saw the message. The chain breaks once
 * `slack_ns` has gone by without one. `carrier`, if given, counts where the receiver was free.
 * A receiver that was free for `slack_ns` had no message yet, so its earlier slices do not count.
 */
static struct walk walk_back(struct slices *receiver, struct slices *carrier, uint64_t floor_ns,
                             uint64_t seen_ns, uint64_t slack_ns)
{
    struct cursor cursors[] = {cursor_of(receiver), cursor_of(carrier)};
    struct walk walk = {.reached_ns = seen_ns};
    uint64_t receiver_slack_ns = slack_ns;

    for (uint64_t now_ns = seen_ns; now_ns > floor_ns;) {
        uint64_t next_ns = floor_ns;
        struct slice *holder = NULL;
        bool holds_receiver = false;

        for (size_t i = 0; i < ARRAY_SIZE(cursors) && !holder; i++) {
            struct slice *slice = last_before(&cursors[i], now_ns);

            if (slice && slice->end_ns >= now_ns) {
                holder = slice;
                holds_receiver = i == 0;
            }
            if (slice)
                next_ns = MAX(next_ns, holder ? slice->start_ns : slice->end_ns);
        }
        uint64_t step_ns = now_ns - next_ns;
        if (holder) {
            holder->critical_ns += step_ns;
            walk = (struct walk){next_ns, walk.taken_ns + step_ns};
        } else if (step_ns > slack_ns) {
            break;
        } else {
            slack_ns -= step_ns;
        }
        if (!holds_receiver && step_ns > receiver_slack_ns)
            cursors[0] = cursor_of(NULL);
        else if (!holds_receiver)
            receiver_slack_ns -= step_ns;
        now_ns = next_ns;
    }
    return walk;
}

/* Takes all since the receiver last woke. */
static struct walk walk_to_sleep(struct slices *receiver, uint64_t floor_ns, uint64_t seen_ns)
{
    uint64_t woken_ns = floor_ns;

    vector_for_each (slice, receiver)
        if (slice_awaits_message(slice) && slice->start_ns < seen_ns)
            woken_ns = CLAMP(slice->end_ns, woken_ns, seen_ns);
    take(receiver, woken_ns, seen_ns);
    return (struct walk){woken_ns, seen_ns - woken_ns};
}

static struct walk walk_receiver(const struct path *path, struct slices *receiver,
                                 struct slices *carrier, uint64_t floor_ns, uint64_t seen_ns,
                                 uint64_t slack_ns)
{
    return path->sleeps ? walk_to_sleep(receiver, floor_ns, seen_ns)
                        : walk_back(receiver, carrier, floor_ns, seen_ns, slack_ns);
}

/* One message: its sender had the turn from `from_ns`, and read the clock again at `posted_ns`. */
static uint64_t mark_leg(const struct path *path, struct slices *sender, struct slices *receiver,
                         uint64_t from_ns, uint64_t posted_ns, uint64_t seen_ns)
{
    if (posted_ns > seen_ns) {
        /* The message left before whatever kept the sender from its clock. */
        take(sender, from_ns,
             walk_receiver(path, receiver, NULL, from_ns, seen_ns, path->polling_slack_ns)
                 .reached_ns);
        return 0;
    }
    take(sender, from_ns, posted_ns);
    struct walk walk = walk_receiver(path, receiver, path->soft ? sender : NULL, posted_ns, seen_ns,
                                     path->flight_slack_ns);
    return seen_ns - posted_ns - walk.taken_ns;
}

/* A passive peer matters only while its kernel carries the message, and the local end is free. */
static uint64_t mark_passive_peer(struct slices *peer, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t taken_ns = 0;

    vector_for_each (slice, peer) {
        if (!slice->span || slice_awaits_message(slice) ||
            !(slice->span->flags & SPAN_TRANSPORT || slice->kind == KIND_SOFTIRQ))
            continue;
        slice->critical_ns =
            SATURATING_SUB(MIN(slice->end_ns, to_ns), MAX(slice->start_ns, from_ns));
        taken_ns += slice->critical_ns;
    }
    return taken_ns;
}

static struct path path_of(const struct series *series)
{
    struct path path = {.polling_slack_ns = POLLING_FLOORS * series->gap_floor_ns,
                        .soft = series->flags & SERIES_SOFT_TRANSPORT};

    /* Part of the way may run unseen: on another CPU. */
    path.flight_slack_ns =
        path.soft ? MAX(path.polling_slack_ns, series->median_ns / 2) : path.polling_slack_ns;
    /* A poll of a socket is slow beside the way, and all but the empty ones are traced. */
    if (series->flags & SERIES_SOCKETS)
        path.polling_slack_ns = path.flight_slack_ns = series->gap_floor_ns / 2;
    path.sleeps = series->flags & SERIES_SLEEPS;
    return path;
}

struct flight critical_path_mark(const struct series *series, const struct evidence *evidence,
                                 struct slices slices[MAX_PARTIES])
{
    const struct iteration *iteration = &evidence->iteration;
    const struct path path = path_of(series);
    struct slices *local = &slices[0];
    struct slices *sender = local;
    uint64_t from_ns = iteration->start_ns;
    uint64_t posted_ns = iteration->middle_ns;
    uint64_t end_ns = iteration->end_ns;
    uint64_t flight_ns = 0;

    if (series->shape == SHAPE_SPIN || series->shape == SHAPE_MARKED) {
        take(local, from_ns, end_ns);
        return (struct flight){0};
    }
    /* A responder that timed no turn was prompt, and counts as part of the way. */
    for (size_t place = 1; place < MAX_PARTIES && series->shape == SHAPE_PING_PONG; place++) {
        const struct turn *turn = &evidence->turns[place - 1];
        uint64_t seen_ns = CLAMP(turn->seen_ns, from_ns, end_ns);

        if (turn->state != TURN_TIMED)
            continue;
        flight_ns += mark_leg(&path, sender, &slices[place], from_ns, posted_ns, seen_ns);
        sender = &slices[place];
        from_ns = seen_ns;
        posted_ns = MAX(turn->replied_ns, seen_ns);
    }
    if (sender != local) {
        uint64_t back_ns = mark_leg(&path, sender, local, from_ns, posted_ns, end_ns);

        return (struct flight){flight_ns + back_ns, back_ns};
    }
    take(local, from_ns, posted_ns);
    struct walk walk = walk_receiver(&path, local, NULL, posted_ns, end_ns, path.flight_slack_ns);

    flight_ns = end_ns - posted_ns - walk.taken_ns -
                (path.soft ? mark_passive_peer(&slices[1], posted_ns, walk.reached_ns) : 0);
    return (struct flight){flight_ns, flight_ns};
}
