#include "explain/overhead.h"

#include <errno.h>
#include <string.h>

#include "base/order.h"

#define ENOUGH_GAPS 5
/* No way in and out takes this long, even emulated: a host that often takes more is stalling. */
#define CREDIBLE_NS NS_PER_MS
/* With too few gaps to learn from: a few times the traced part, within these bounds. */
#define UNLEARNED_FACTOR 4
#define UNLEARNED_LEAST_NS (2 * NS_PER_US)

struct gap_shape {
    uint64_t traced_ns;
    uint64_t untraced_ns;
    uint64_t entries; /* separate visits to the kernel */
    uint8_t kind;     /* the first event's, or KIND_PREEMPT if the thread left its CPU */
};

static struct gap_shape shape_of(uint64_t start_ns, uint64_t end_ns, const struct slice *slice,
                                 const struct slice *limit)
{
    struct gap_shape shape = {.kind = KIND_UNKNOWN};

    for (uint64_t last_ns = start_ns; slice != limit && slice->start_ns < end_ns; slice++) {
        bool off_cpu = slice->wait || kind_is_off_cpu(slice->kind);

        if (slice->end_ns <= start_ns)
            continue;
        if (!shape.entries ||
            (slice->start_ns > last_ns && !off_cpu && slice->kind != KIND_SOFTIRQ))
            shape.entries++;
        if (off_cpu || shape.kind == KIND_UNKNOWN)
            shape.kind = off_cpu ? KIND_PREEMPT : slice->kind;
        last_ns = MIN(slice->end_ns, end_ns);
        shape.traced_ns += last_ns - MAX(slice->start_ns, start_ns);
    }
    shape.untraced_ns = end_ns - start_ns - shape.traced_ns;
    return shape;
}

static const struct slice *limit_of(const struct slices *slices)
{
    return slices->count ? slices->items + slices->count : slices->items;
}

static void add_to_class(struct overhead_class *class, uint64_t ns)
{
    class->recent_ns[class->count++ % OVERHEAD_WINDOW] = (uint32_t)MIN(ns, UINT32_MAX);
}

void overheads_learn(struct overheads *overheads, const struct gap *gap,
                     const struct slices *traced)
{
    struct gap_shape shape = shape_of(gap->start_ns, gap->end_ns, traced->items, limit_of(traced));

    if (!shape.entries)
        return;
    add_to_class(&overheads->by_kind[shape.kind], shape.untraced_ns / shape.entries);
    if (kind_is_interrupt(shape.kind))
        add_to_class(&overheads->interrupts, shape.untraced_ns / shape.entries);
}

static void update_class(struct overhead_class *class)
{
    uint32_t sorted[OVERHEAD_WINDOW];
    size_t count = MIN(class->count, OVERHEAD_WINDOW);

    if (class->count - class->counted <= count / 8)
        return;
    class->counted = class->count;
    memcpy(sorted, class->recent_ns, sizeof(sorted));
    qsort(sorted, count, sizeof(sorted[0]), order_u32);
    class->typical_ns = MIN(sorted[(count - 1) / 2], CREDIBLE_NS);
    /* The bound keeps stalls that happen to hold an event from teaching that they are usual. */
    class->allowed_ns =
        CLAMP(sorted[count * 19 / 20], 2 * class->typical_ns, 4 * class->typical_ns);
    class->allowed_ns = MIN(class->allowed_ns, CREDIBLE_NS);
}

void overheads_update(struct overheads *overheads)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        update_class(&overheads->by_kind[kind]);
    update_class(&overheads->interrupts);
}

/* How much of a gap's untraced time belongs to the events in it. */
static uint64_t events_part(const struct overheads *overheads, struct gap_shape shape)
{
    const struct overhead_class *class = &overheads->by_kind[shape.kind];
    uint64_t entries = shape.entries;

    if (class->counted < ENOUGH_GAPS) {
        class = &overheads->interrupts;
        entries += shape.kind == KIND_PREEMPT; /* the switches cost about one entry more */
    }
    if (class->counted < ENOUGH_GAPS) {
        uint64_t guess_ns = MIN(shape.traced_ns, OVERHEAD_MOST_NS) * UNLEARNED_FACTOR;

        return MIN(shape.untraced_ns, CLAMP(guess_ns, UNLEARNED_LEAST_NS, OVERHEAD_MOST_NS));
    }
    return shape.untraced_ns <= entries * class->allowed_ns ? shape.untraced_ns
                                                            : entries * class->typical_ns;
}

struct filler {
    const struct slice *next;
    const struct slice *limit;
    struct slices *out;
    uint64_t now_ns;
    uint8_t rest;
    int error;
};

static void append(struct filler *filler, struct slice slice, uint64_t end_ns)
{
    slice.start_ns = MAX(slice.start_ns, filler->now_ns);
    slice.end_ns = end_ns;
    if (slice.start_ns >= end_ns)
        return;
    filler->now_ns = end_ns;
    filler->error = filler->error ?: vector_push(filler->out, slice);
}

static void copy_until(struct filler *filler, uint64_t instant_ns)
{
    for (; filler->next != filler->limit && filler->next->start_ns <= instant_ns; filler->next++)
        append(filler, *filler->next, filler->next->end_ns);
    filler->now_ns = MAX(filler->now_ns, instant_ns);
}

/* The first hole of a gap is the way into the event after it; the others are the way out. */
static void fill_hole(struct filler *filler, const struct slice *owner, uint64_t owned_ns,
                      uint64_t end_ns)
{
    const struct slice overhead = {.span = owner->span, .wait = owner->wait, .kind = owner->kind};
    const struct slice rest = {.kind = filler->rest};

    if (owner == filler->next) {
        append(filler, rest, end_ns - owned_ns);
        append(filler, overhead, end_ns);
    } else {
        append(filler, overhead, filler->now_ns + owned_ns);
        append(filler, rest, end_ns);
    }
}

static void fill_gap(struct filler *filler, const struct overheads *overheads,
                     const struct span *gap)
{
    copy_until(filler, gap->start_ns);
    if (filler->now_ns >= gap->end_ns)
        return;
    struct gap_shape shape = shape_of(filler->now_ns, gap->end_ns, filler->next, filler->limit);
    if (!shape.entries) {
        append(filler, (struct slice){.kind = filler->rest}, gap->end_ns);
        return;
    }
    unsigned __int128 part_ns = events_part(overheads, shape);
    for (const struct slice *owner = filler->next; filler->now_ns < gap->end_ns;
         owner = filler->next - 1) {
        bool more = filler->next != filler->limit && filler->next->start_ns < gap->end_ns;
        uint64_t end_ns = more ? filler->next->start_ns : gap->end_ns;
        uint64_t hole_ns = end_ns - filler->now_ns;

        fill_hole(filler, owner, (uint64_t)(part_ns * hole_ns / MAX(shape.untraced_ns, 1)), end_ns);
        if (more)
            copy_until(filler, end_ns);
    }
}

int overheads_fill_gaps(const struct overheads *overheads, const struct timeline *timeline,
                        unsigned participant, const struct slices *traced, uint8_t rest,
                        struct slices *out)
{
    struct filler filler = {
        .next = traced->items, .limit = limit_of(traced), .out = out, .rest = rest};

    out->count = 0;
    vector_for_each (entry, timeline)
        if (entry->participant == participant && entry->role == TIMELINE_GAP)
            fill_gap(&filler, overheads, &entry->span);
    copy_until(&filler, UINT64_MAX);
    return filler.error;
}
