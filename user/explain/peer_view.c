#include "explain/peer_view.h"

#include <errno.h>
#include <string.h>

#define MAX_TURNS (1U << 18)
/* Two free-running clocks part by up to one part in this many. */
#define DRIFT_PART 10000

void peer_view_free(struct peer_view *peer)
{
    vector_free(&peer->turns);
}

static bool is_before(const struct iteration *turn, uint32_t series, int64_t index)
{
    return turn->series != series ? turn->series < series : turn->index < index;
}

int peer_view_add_turn(struct peer_view *peer, const struct iteration *turn)
{
    size_t count = peer->turns.count;

    peer->tid = turn->tid;
    peer->cpu = turn->cpu;
    if (count >= MAX_TURNS ||
        (count && !is_before(&peer->turns.items[count - 1], turn->series, turn->index)))
        return 1;
    return vector_push(&peer->turns, *turn);
}

void peer_view_set_shift(struct peer_view *peer, const struct clock_offset *offset)
{
    peer->shift_ns = (uint64_t)offset->offset_ns;
    peer->shift_error_ns = offset->error_ns;
    peer->shift_time_ns = 0;
    peer->has_shift = true;
}

static size_t first_from(const struct peer_view *peer, uint32_t series, int64_t index)
{
    size_t low = 0;

    for (size_t high = peer->turns.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (is_before(&peer->turns.items[middle], series, index))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void peer_view_forget(struct peer_view *peer, uint32_t series, int64_t index)
{
    size_t gone = first_from(peer, series, index);

    if (!gone)
        return;
    peer->turns.count -= gone;
    memmove(peer->turns.items, peer->turns.items + gone,
            peer->turns.count * sizeof(peer->turns.items[0]));
}

static const struct iteration *find(const struct peer_view *peer, uint32_t series, int64_t index)
{
    size_t place = first_from(peer, series, index);

    if (place == peer->turns.count)
        return NULL;
    const struct iteration *turn = &peer->turns.items[place];
    return turn->series == series && turn->index == index ? turn : NULL;
}

bool peer_view_covers(const struct peer_view *peer, const struct series *series,
                      const struct iteration *iteration)
{
    const struct sync *progress = &peer->progress;

    if (!peer->has_progress || progress->series != iteration->series)
        return peer->has_progress && progress->series > iteration->series;
    if (series->shape == SHAPE_PING_PONG)
        return progress->next_index > iteration->index + 1;
    uint64_t shift_ns = peer->shares_clock ? 0 : peer->shift_ns;
    return progress->next_index == INT64_MAX ||
           (progress->keep_from_ns && progress->keep_from_ns + shift_ns >= iteration->end_ns);
}

/*
 * The peer saw the request somewhere inside the iteration, and in a short one about
 * as far through it as its place on the path.
 * So the shortest recent iteration lines the clocks up best, and every other one bounds the error.
 */
static void line_up(struct peer_view *peer, const struct iteration *iteration, uint64_t seen_ns)
{
    uint64_t error_ns = (iteration->end_ns - iteration->start_ns) / 2;
    uint64_t age_ns = SATURATING_SUB(iteration->start_ns, peer->shift_time_ns);

    if (!peer->has_shift || error_ns <= peer->shift_error_ns + age_ns / DRIFT_PART) {
        peer->shift_ns =
            iteration->start_ns + 2 * error_ns / peer->party_count * peer->place - seen_ns;
        peer->shift_error_ns = error_ns;
        peer->shift_time_ns = iteration->start_ns;
        peer->has_shift = true;
    }
    int64_t early_ns = (int64_t)(iteration->start_ns - (seen_ns + peer->shift_ns));
    int64_t late_ns = (int64_t)(seen_ns + peer->shift_ns - iteration->end_ns);
    if (early_ns > 0)
        peer->shift_ns += (uint64_t)early_ns;
    else if (late_ns > 0)
        peer->shift_ns -= (uint64_t)late_ns;
}

bool peer_view_join(struct peer_view *peer, struct evidence *evidence, struct window *window)
{
    const struct iteration *iteration = &evidence->iteration;
    const struct iteration *turn = find(peer, iteration->series, iteration->index);
    const struct iteration *next = find(peer, iteration->series, iteration->index + 1);
    struct turn *own = &evidence->turns[peer->place - 1];

    if (peer->shares_clock)
        peer_view_set_shift(peer, &(struct clock_offset){0});
    else if (turn)
        line_up(peer, iteration, turn->middle_ns);
    if (!peer->has_shift)
        return false;
    *window = (struct window){iteration->start_ns - peer->shift_ns,
                              iteration->end_ns - peer->shift_ns, peer->shift_ns, peer->tid, false};
    /* After a pause between two batches, the next turn starts anew. */
    if (next && next->start_ns > window->end_ns)
        next = NULL;
    own->state = turn || next ? TURN_TIMED : TURN_PROMPT;
    if (turn) {
        own->seen_ns = turn->middle_ns + peer->shift_ns;
        own->replied_ns = turn->end_ns + peer->shift_ns;
    } else if (next) {
        /* The turn itself was quick, and the next one starts where it ended. */
        own->seen_ns = own->replied_ns = next->start_ns + peer->shift_ns;
    }
    return window->start_ns <= window->end_ns;
}
