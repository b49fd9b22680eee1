#include "explain/history.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "explain/stages.h"

#define MAX_LOSSES 1024
#define MOVES_PER_ENTRY 8
#define MAX_WINDOW_SAMPLES 4096
#define ROUNDS_TO_SHRINK 128

enum lane_type {
    LANE_THREAD,
    LANE_CPU,
    LANE_GAPS,
    LANE_SAMPLES,
    LANE_STAGES,
    LANE_WAITED_THREAD, /* these two hold the spans with SPAN_HISTORY */
    LANE_WAITED_CPU,
};

struct entry {
    /* A sample has its symbol in `name`, its object in `detail` and its ip in `address`. */
    struct span span;
    uint64_t sample_offset;
    uint64_t earliest_ns; /* the least start from here on, which ends a search */
};

struct lane {
    uint64_t key;
    VECTOR(struct entry) entries; /* by end, once indexed */
    size_t indexed;
    size_t most; /* entries in the last `rounds` */
    unsigned rounds;
};

static uint64_t key_of(enum lane_type type, uint32_t id)
{
    return (uint64_t)type << 32 | id;
}

void history_init(struct history *history, unsigned participant)
{
    *history =
        (struct history){.lanes = MAP_OF(uint64_t, struct lane *), .participant = participant};
}

static void lane_free(struct lane *lane)
{
    vector_free(&lane->entries);
    free(lane);
}

#define for_each_lane(lane, history)                                                               \
    for (size_t cursor = 0, going = 1; going; going = 0)                                           \
        for (struct lane * *(lane); ((lane) = map_next(&(history)->lanes, &cursor, NULL));)

void history_free(struct history *history)
{
    for_each_lane (lane, history)
        lane_free(*lane);
    map_free(&history->lanes);
    vector_free(&history->losses);
}

static int by_end(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;

    return COMPARE(a->end_ns, b->end_ns) ?: COMPARE(b->start_ns, a->start_ns) ?:
           COMPARE(a->kind, b->kind) ?: text_compare(a->name, b->name);
}

/* Sorts the entries from `indexed` on, with the earlier ones that end later than one of them. */
static void sort_tail(struct lane *lane)
{
    struct entry *entries = lane->entries.items;
    uint64_t least_ns = UINT64_MAX;

    for (size_t i = lane->indexed; i < lane->entries.count; i++)
        least_ns = MIN(least_ns, entries[i].span.end_ns);
    while (lane->indexed > 0 && entries[lane->indexed - 1].span.end_ns > least_ns)
        lane->indexed--;
    qsort(entries + lane->indexed, lane->entries.count - lane->indexed, sizeof(*entries), by_end);
}

/* New entries are nearly in order, so few move; when many do, a sort is quicker. */
static void sort_new_entries(struct lane *lane)
{
    struct entry *entries = lane->entries.items;
    size_t count = lane->entries.count;
    size_t most_moves = MOVES_PER_ENTRY * (count - lane->indexed);
    size_t moves = 0;

    for (size_t i = MAX(lane->indexed, 1); i < count; i++) {
        if (likely(entries[i].span.end_ns >= entries[i - 1].span.end_ns))
            continue;
        struct entry entry = entries[i];
        size_t place = i;
        for (; place > 0 && entries[place - 1].span.end_ns > entry.span.end_ns; place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
        lane->indexed = MIN(lane->indexed, place);
        moves += i - place;
        if (moves > most_moves) {
            sort_tail(lane);
            return;
        }
    }
}

static void index_lane(struct lane *lane)
{
    struct entry *entries = lane->entries.items;
    size_t count = lane->entries.count;
    uint64_t earliest_ns = UINT64_MAX;

    sort_new_entries(lane);
    for (size_t i = count; i-- > 0;) {
        earliest_ns = MIN(earliest_ns, entries[i].span.start_ns);
        if (i < lane->indexed && entries[i].earliest_ns <= earliest_ns)
            break;
        entries[i].earliest_ns = earliest_ns;
    }
    lane->indexed = count;
}

static size_t first_ending_from(struct lane *lane, uint64_t instant_ns)
{
    size_t low = 0;

    if (lane->indexed < lane->entries.count)
        index_lane(lane);
    for (size_t high = lane->entries.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (lane->entries.items[middle].span.end_ns < instant_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Or a lane would keep for months what one storm has made it take. */
static void shrink_if_calm(struct lane *lane)
{
    lane->most = MAX(lane->most, lane->entries.count);
    if (++lane->rounds < ROUNDS_TO_SHRINK)
        return;
    if (lane->most && lane->most < lane->entries.capacity / 2)
        vector_shrink(&lane->entries, lane->most);
    lane->most = lane->rounds = 0;
}

static void forget_in_lane(struct history *history, struct lane *lane, bool is_full)
{
    size_t gone = first_ending_from(lane, history->forgotten_ns);

    /* While there is room, wait until moving the rest costs about as much as adding these did. */
    if (!gone || (gone < lane->entries.count / 3 && !is_full))
        return;
    history->count -= gone;
    lane->indexed = lane->entries.count -= gone;
    memmove(lane->entries.items, lane->entries.items + gone, lane->indexed * sizeof(struct entry));
}

static void forget(struct history *history, uint64_t before_ns, bool is_full)
{
    VECTOR(struct lane *) unused = {0};
    size_t kept = 0;

    history->forgotten_ns = MAX(history->forgotten_ns, before_ns);
    for_each_lane (lane, history) {
        /* A lane that has just emptied keeps its memory for one more round. */
        if (!(*lane)->entries.count && vector_push(&unused, *lane))
            break;
        shrink_if_calm(*lane);
        forget_in_lane(history, *lane, is_full);
    }
    vector_for_each (lane, &unused) {
        map_remove(&history->lanes, &(*lane)->key);
        lane_free(*lane);
    }
    vector_free(&unused);
    history->last_lane = NULL;
    vector_for_each (loss, &history->losses)
        if (loss->end_ns >= before_ns)
            history->losses.items[kept++] = *loss;
    history->losses.count = kept;
}

void history_forget(struct history *history, uint64_t before_ns)
{
    forget(history, before_ns, false);
}

static void make_room(struct history *history)
{
    forget(history, 0, true);
    while (history->count > HISTORY_LIMIT * 3 / 4) {
        uint64_t oldest_ns = UINT64_MAX;
        uint64_t newest_ns = 0;

        for_each_lane (lane, history) {
            if (first_ending_from(*lane, 0) == (*lane)->entries.count)
                continue;
            oldest_ns = MIN(oldest_ns, (*lane)->entries.items[0].span.end_ns);
            newest_ns = MAX(newest_ns, (*lane)->entries.items[(*lane)->indexed - 1].span.end_ns);
        }
        forget(history, oldest_ns + (newest_ns - oldest_ns) / 3 + 1, true);
    }
}

static struct lane *need_lane(struct history *history, uint64_t key)
{
    struct lane **slot = map_insert(&history->lanes, &key);

    if (!slot || *slot)
        return slot ? *slot : NULL;
    *slot = calloc(1, sizeof(**slot));
    if (!*slot) {
        map_remove(&history->lanes, &key);
        return NULL;
    }
    (*slot)->key = key;
    return *slot;
}

static int add(struct history *history, uint64_t key, const struct span *span, uint64_t offset)
{
    if (unlikely(history->count >= HISTORY_LIMIT))
        make_room(history);
    if (!history->last_lane || history->last_lane->key != key)
        history->last_lane = need_lane(history, key);
    if (!history->last_lane ||
        vector_push(&history->last_lane->entries, (struct entry){*span, offset, 0}))
        return -ENOMEM;
    history->count++;
    return 0;
}

int history_add_span(struct history *history, const struct span *span)
{
    bool is_waited = span->flags & SPAN_HISTORY;

    if (span_is_stage(span))
        return add(history, key_of(LANE_STAGES, span->tid), span, 0);
    return add(history,
               span->tid ? key_of(is_waited ? LANE_WAITED_THREAD : LANE_THREAD, span->tid)
                         : key_of(is_waited ? LANE_WAITED_CPU : LANE_CPU, span->cpu),
               span, 0);
}

int history_add_gap(struct history *history, const struct gap *gap)
{
    const struct span span = {
        .start_ns = gap->start_ns, .end_ns = gap->end_ns, .tid = gap->tid, .kind = KIND_STALL};

    return add(history, key_of(LANE_GAPS, gap->tid), &span, 0);
}

int history_add_sample(struct history *history, const struct sample *sample)
{
    const struct span span = {.start_ns = sample->time_ns,
                              .end_ns = sample->time_ns + 1,
                              .name = sample->symbol,
                              .detail = sample->object,
                              .address = sample->ip,
                              .cpu = sample->cpu};

    return add(history, key_of(LANE_SAMPLES, sample->tid), &span, sample->offset);
}

int history_add_loss(struct history *history, const struct loss *loss)
{
    if (history->losses.count < MAX_LOSSES)
        return vector_push(&history->losses, *loss);
    struct loss *last = &history->losses.items[MAX_LOSSES - 1];
    last->start_ns = MIN(last->start_ns, loss->start_ns);
    last->end_ns = MAX(last->end_ns, loss->end_ns);
    last->reason = loss->reason == LOSS_SHED ? last->reason : loss->reason;
    return 0;
}

/* The entries of a lane that overlap a window. */
struct search {
    const struct entry *next;
    const struct entry *limit;
    uint64_t end_ns;
};

static struct search search_lane(struct history *history, uint64_t key, struct window window)
{
    struct lane **lane = map_find(&history->lanes, &key);

    if (!lane || !(*lane)->entries.count)
        return (struct search){0};
    size_t first = first_ending_from(*lane, window.start_ns + 1);
    const struct entry *entries = (*lane)->entries.items;
    return (struct search){entries + first, entries + (*lane)->entries.count, window.end_ns};
}

static const struct entry *search_next(struct search *search)
{
    while (search->next != search->limit && search->next->earliest_ns < search->end_ns)
        if ((search->next++)->span.start_ns < search->end_ns)
            return search->next - 1;
    return NULL;
}

/* Widens `covered`, if given, to all that it finds. */
static int gather_lane(struct history *history, uint64_t key, struct window window,
                       struct window *covered, struct timeline *out)
{
    struct search search = search_lane(history, key, window);
    bool clips = key >> 32 == LANE_CPU || key >> 32 == LANE_WAITED_CPU;

    for (const struct entry *entry = NULL; (entry = search_next(&search));) {
        struct timeline_span found = {entry->span, history->participant,
                                      .role = key >> 32 == LANE_GAPS ? TIMELINE_GAP : TIMELINE_OWN};

        if (found.span.flags & SPAN_OPEN && !window.is_open)
            continue;
        if (covered) {
            covered->start_ns = MIN(covered->start_ns, found.span.start_ns);
            covered->end_ns = MAX(covered->end_ns, found.span.end_ns);
        }
        if (clips) {
            found.span.start_ns = MAX(found.span.start_ns, window.start_ns);
            found.span.end_ns = MIN(found.span.end_ns, window.end_ns);
        }
        found.span.start_ns += window.shift_ns;
        found.span.end_ns += window.shift_ns;
        if (found.span.start_ns > found.span.end_ns) /* began before the local clock did */
            found.span.start_ns = 0;
        if (out->count >= HISTORY_LIMIT)
            return 0;
        if (vector_push(out, found))
            return -ENOMEM;
    }
    return 0;
}

/* Adds who had the CPU during each of the waits from `first` on. */
static int gather_occupants(struct history *history, enum lane_type type, struct window window,
                            size_t first, struct timeline *out)
{
    int error = 0;

    for (size_t i = first, own = out->count; i < own && !error; i++) {
        const struct span *span = &out->items[i].span;
        struct window wait = window;

        if (!(span->flags & SPAN_WAIT))
            continue;
        wait.start_ns = MAX(wait.start_ns, span->start_ns - window.shift_ns);
        wait.end_ns = MIN(wait.end_ns, span->end_ns - window.shift_ns);
        if (wait.start_ns < wait.end_ns)
            error = gather_lane(history, key_of(type, span->cpu), wait, NULL, out);
    }
    return error;
}

/* A thread has many requests under way, and each has stages of its own. */
static int gather_stages(struct history *history, struct window window, struct timeline *out)
{
    struct search search = search_lane(history, key_of(LANE_STAGES, window.tid), window);

    for (const struct entry *entry = NULL; (entry = search_next(&search));) {
        struct timeline_span found = {entry->span, history->participant, .role = TIMELINE_OWN};

        if (entry->span.address == window.start_ns && vector_push(out, found))
            return -ENOMEM;
    }
    return 0;
}

int history_gather(struct history *history, struct window window, struct timeline *out)
{
    struct window covered = window;
    int error = gather_lane(history, key_of(LANE_GAPS, window.tid), window, &covered, out);
    size_t first = out->count;

    error = error ?: gather_lane(history, key_of(LANE_THREAD, window.tid), covered, NULL, out);
    error = error ?: gather_stages(history, window, out);
    return error ?: gather_occupants(history, LANE_CPU, covered, first, out);
}

int history_gather_waited(struct history *history, struct window window, struct timeline *out)
{
    size_t first = out->count;
    size_t kept = first;
    int error = gather_lane(history, key_of(LANE_THREAD, window.tid), window, NULL, out);

    /* Of a thread that is traced too, more is known about its time on the CPU. */
    for (size_t i = first; i < out->count; i++)
        if (!kind_is_off_cpu(out->items[i].span.kind) && !(out->items[i].span.flags & SPAN_SAMPLED))
            out->items[kept++] = out->items[i];
    out->count = kept;
    error =
        error ?: gather_lane(history, key_of(LANE_WAITED_THREAD, window.tid), window, NULL, out);
    return error ?: gather_occupants(history, LANE_WAITED_CPU, window, kept, out);
}

int history_gather_samples(struct history *history, struct window window, struct sample_list *out)
{
    struct search search = search_lane(history, key_of(LANE_SAMPLES, window.tid), window);

    for (const struct entry *entry = NULL;
         out->count < MAX_WINDOW_SAMPLES && (entry = search_next(&search));) {
        const struct sample sample = {.time_ns = entry->span.start_ns + window.shift_ns,
                                      .ip = entry->span.address,
                                      .offset = entry->sample_offset,
                                      .symbol = entry->span.name,
                                      .object = entry->span.detail,
                                      .tid = window.tid,
                                      .cpu = entry->span.cpu};

        if (vector_push(out, sample))
            return -ENOMEM;
    }
    return 0;
}

enum missing history_misses(const struct history *history, struct window window)
{
    enum missing missing = window.start_ns < history->forgotten_ns ? MISSING_ANY : MISSING_NONE;

    vector_for_each (loss, &history->losses)
        if (loss->start_ns <= window.end_ns && loss->end_ns >= window.start_ns)
            missing = MAX(missing, loss->reason == LOSS_SHED ? MISSING_SHORT : MISSING_ANY);
    return missing;
}
