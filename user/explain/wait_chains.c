#include "explain/wait_chains.h"

#include <errno.h>

#include "explain/slices.h"

/* The rest of an iteration with more parts than this keeps its plain waits. */
#define MAX_PARTS 8192
#define SHORTEST_FOLLOWED_NS 5000
#define WHY_GONE "history overwritten or missing"

struct walk {
    const struct chain_context *context;
    uint64_t shift_ns;
    struct timeline found;
};

/* A thread during a stretch of the local clock. */
struct visit {
    struct timeline spans;
    struct hop hop;
    unsigned depth;
};

static const char *text(const struct walk *walk, const char *literal)
{
    return names_intern(walk->context->names, literal);
}

/* "fdatasync of wal.7 (journal commit)" */
static const char *waits_for(const struct walk *walk, const struct span *sleep)
{
    if (!sleep->object && !sleep->detail)
        return sleep->name;
    return names_format(walk->context->names, "%s%s%s%s%s%s", sleep->name ?: "a sleep",
                        sleep->object ? " of " : "", sleep->object ?: "", sleep->detail ? " (" : "",
                        sleep->detail ?: "", sleep->detail ? ")" : "");
}

static const struct hop *hop_of(const struct walk *walk, const struct visit *visit,
                                const char *awaited)
{
    struct hop hop = visit->hop;

    hop.waits_for = awaited;
    return chains_hop(walk->context->chains, hop);
}

static int add_entry(struct walk *walk, struct timeline_span entry, uint64_t start_ns,
                     uint64_t end_ns)
{
    entry.span.start_ns = start_ns;
    entry.span.end_ns = end_ns;
    entry.span.flags &= ~SPAN_WAIT;
    entry.participant = walk->context->history->participant;
    if (!entry.hop)
        return -ENOMEM;
    entry.span.tid = entry.hop->tid;
    return start_ns < end_ns ? vector_push(&walk->found, entry) : 0;
}

static bool is_process_in_chain(const struct hop *hop, uint32_t pid)
{
    for (; hop; hop = hop->waiter)
        if (hop->pid == pid)
            return true;
    return false;
}

static int add_root(struct walk *walk, const struct hop *hop, const struct span *span,
                    uint64_t start_ns, uint64_t end_ns)
{
    struct root root = {culprit_of_span(span, walk->context->history->participant), hop,
                        span->stack,
                        span->kind == KIND_FAULT || span->kind == KIND_BLOCKED ? 0 : span->address};

    root.culprit.tid = hop && hop->waiter ? hop->tid : 0;
    /* A kernel thread that writes for the waiter is not behind the waiter. */
    if (span->kind == KIND_DISK && hop && is_process_in_chain(hop->waiter, span->pid)) {
        root.culprit.source = NULL;
        root.culprit.pid = 0;
        root.culprit.mechanism = MECHANISM_NONE;
    }
    const struct root *kept = hop ? chains_root(walk->context->chains, &root) : NULL;

    return kept ? add_entry(walk, (struct timeline_span){*span, .role = TIMELINE_ROOT, hop, kept},
                            start_ns, end_ns)
                : -ENOMEM;
}

/* Where the evidence ends, the chain ends and says so. */
static int add_end(struct walk *walk, const struct visit *visit, const char *why, uint64_t start_ns,
                   uint64_t end_ns)
{
    const struct span end = {.name = text(walk, why), .kind = KIND_BLOCKED};

    return start_ns < end_ns ? add_root(walk, hop_of(walk, visit, NULL), &end, start_ns, end_ns)
                             : 0;
}

/* The longest span with all these flags that overlaps a stretch, or NULL. */
static const struct span *find_flagged(const struct timeline *spans, unsigned flags,
                                       uint64_t start_ns, uint64_t end_ns)
{
    const struct span *best = NULL;
    uint64_t best_ns = 0;

    vector_for_each (entry, spans) {
        const struct span *span = &entry->span;
        uint64_t ns = SATURATING_SUB(MIN(span->end_ns, end_ns), MAX(span->start_ns, start_ns));

        if ((span->flags & flags) == flags && ns > best_ns) {
            best = span;
            best_ns = ns;
        }
    }
    return best;
}

/* A stretch in which nothing held the thread up. */
static int add_running(struct walk *walk, const struct visit *visit, const struct span *gone,
                       const struct span *sampled, uint64_t start_ns, uint64_t end_ns)
{
    const struct span unnamed = {.name = text(walk, NAME_OWN_CODE), .kind = KIND_CODE};
    uint64_t known_ns = gone ? CLAMP(gone->end_ns, start_ns, end_ns) : start_ns;
    int error = add_end(walk, visit, WHY_GONE, start_ns, known_ns);

    return error || known_ns >= end_ns
               ? error
               : add_root(walk, hop_of(walk, visit, NULL), sampled ?: &unnamed, known_ns, end_ns);
}

static int follow(struct walk *walk, const struct hop *waiter, uint32_t tid, unsigned depth,
                  uint64_t start_ns, uint64_t end_ns);

/* NOLINTBEGIN(misc-no-recursion): WAIT_CHAIN_DEPTH bounds it. */
static int add_slice(struct walk *walk, const struct visit *visit, const struct slice *slice,
                     uint64_t start_ns, uint64_t end_ns)
{
    const struct span *span = slice->span;
    const struct span *sleep = slice->wait && slice_is_root(slice) ? slice->wait : span;
    const char *awaited = sleep->kind == KIND_BLOCKED    ? waits_for(walk, sleep)
                          : kind_is_off_cpu(sleep->kind) ? text(walk, "a CPU")
                                                         : NULL;
    const struct hop *hop = hop_of(walk, visit, awaited);

    if (span->kind != KIND_BLOCKED || !span->waker.tid)
        return add_root(walk, hop, span, start_ns, end_ns);
    return add_entry(walk, (struct timeline_span){*span, .role = TIMELINE_WAITED, .hop = hop},
                     start_ns, end_ns)
               ?: follow(walk, hop, span->waker.tid, visit->depth + 1, start_ns, end_ns);
}

static int split_visit(struct walk *walk, struct visit *visit, uint64_t start_ns, uint64_t end_ns)
{
    struct slices slices = {0};

    timeline_sort(&visit->spans);
    const struct span *gone = find_flagged(&visit->spans, SPAN_GONE, start_ns, end_ns);
    const struct span *sampled = find_flagged(&visit->spans, SPAN_SAMPLED, start_ns, end_ns);
    int error = slices_flatten(&visit->spans, walk->context->history->participant, &slices);

    vector_for_each (slice, &slices) {
        uint64_t from_ns = MAX(slice->start_ns, start_ns);
        uint64_t to_ns = MIN(slice->end_ns, end_ns);

        if (error || from_ns >= to_ns || walk->found.count >= MAX_PARTS)
            continue;
        error = add_running(walk, visit, gone, sampled, start_ns, from_ns)
                    ?: add_slice(walk, visit, slice, from_ns, to_ns);
        start_ns = to_ns;
    }
    vector_free(&slices);
    return error || walk->found.count >= MAX_PARTS
               ? error
               : add_running(walk, visit, gone, sampled, start_ns, end_ns);
}

static bool is_in_chain(const struct hop *hop, uint32_t tid)
{
    for (; hop; hop = hop->waiter)
        if (hop->tid == tid)
            return true;
    return false;
}

/* Fills in the thread's spans and its name. Gives whether its history was sent. */
static int begin_visit(struct walk *walk, struct visit *visit, uint64_t start_ns, uint64_t end_ns,
                       bool *is_covered)
{
    const struct window window = {start_ns - walk->shift_ns, end_ns - walk->shift_ns,
                                  walk->shift_ns, visit->hop.tid, false};
    int error = history_gather_waited(walk->context->history, window, &visit->spans);
    const struct span *cover = find_flagged(&visit->spans, SPAN_COVER, start_ns, end_ns);

    *is_covered = cover;
    visit->hop.comm = cover ? cover->name : NULL;
    visit->hop.pid = cover ? cover->pid : 0;
    return error;
}

static int follow(struct walk *walk, const struct hop *waiter, uint32_t tid, unsigned depth,
                  uint64_t start_ns, uint64_t end_ns)
{
    struct visit visit = {.hop = {.waiter = waiter, .tid = tid}, .depth = depth};
    bool is_covered = false;
    int error = waiter ? begin_visit(walk, &visit, start_ns, end_ns, &is_covered) : -ENOMEM;

    if (!error && (is_covered || depth > 1))
        error = add_entry(walk,
                          (struct timeline_span){{.name = visit.hop.comm, .kind = KIND_CODE},
                                                 .role = TIMELINE_LINK,
                                                 .hop = hop_of(walk, &visit, NULL)},
                          start_ns, end_ns);
    if (error || (!is_covered && depth == 1)) {
        /* Nobody followed this wait, so it stays as it is. */
    } else if (is_in_chain(waiter, tid)) {
        error = add_end(walk, &visit, "a cycle", start_ns, end_ns);
    } else if (!is_covered || depth > WAIT_CHAIN_DEPTH) {
        error = add_end(walk, &visit, "not followed further", start_ns, end_ns);
    } else {
        error = split_visit(walk, &visit, start_ns, end_ns);
    }
    vector_free(&visit.spans);
    return error;
}
/* NOLINTEND(misc-no-recursion) */

/* The wait for a lock spans every holder, and the history has a piece for each. */
static int follow_own_sleep(struct walk *walk, const struct visit *visit, const struct span *sleep,
                            uint64_t start_ns, uint64_t end_ns)
{
    const struct hop *hop = hop_of(walk, visit, waits_for(walk, sleep));
    const struct span *gone = find_flagged(&visit->spans, SPAN_GONE, start_ns, end_ns);
    int error = 0;

    /* Its last waker may only have passed the wake-up on. */
    if (gone && gone->end_ns >= end_ns)
        return add_root(walk, hop,
                        &(struct span){.name = text(walk, WHY_GONE), .kind = KIND_BLOCKED},
                        start_ns, end_ns);
    vector_for_each (entry, &visit->spans) {
        const struct span *piece = &entry->span;

        if (error || !(piece->flags & SPAN_HISTORY) || piece->kind != KIND_BLOCKED ||
            !piece->waker.tid || piece->end_ns <= start_ns || piece->end_ns >= end_ns ||
            walk->found.count >= MAX_PARTS)
            continue;
        error = follow(walk, hop, piece->waker.tid, 1, start_ns, piece->end_ns);
        start_ns = piece->end_ns;
    }
    return error ?: follow(walk, hop, sleep->waker.tid, 1, start_ns, end_ns);
}

static int follow_own_slice(struct walk *walk, uint32_t tid, const struct slice *slice,
                            uint64_t start_ns, uint64_t end_ns)
{
    struct visit visit = {.hop.tid = tid};
    int error = begin_visit(walk, &visit, start_ns, end_ns, &(bool){false});

    timeline_sort(&visit.spans);
    if (!error && slice_is_root(slice))
        error = add_root(walk, hop_of(walk, &visit, waits_for(walk, slice->wait)), slice->span,
                         start_ns, end_ns);
    else if (!error)
        error = follow_own_sleep(walk, &visit, slice->span, start_ns, end_ns);
    vector_free(&visit.spans);
    return error;
}

static bool has_sleep(const struct timeline *timeline)
{
    vector_for_each (entry, timeline)
        if (entry->span.kind == KIND_BLOCKED)
            return true;
    return false;
}

int wait_chains_follow(const struct chain_context *context, struct window window,
                       struct timeline *timeline)
{
    struct walk walk = {context, window.shift_ns, {0}};
    struct slices slices = {0};
    size_t kept = 0;

    if (!has_sleep(timeline))
        return 0;
    timeline_sort(timeline);
    int error = slices_flatten(timeline, context->history->participant, &slices);

    vector_for_each (slice, &slices) {
        uint64_t start_ns = MAX(slice->start_ns, window.start_ns + window.shift_ns);
        uint64_t end_ns = MIN(slice->end_ns, window.end_ns + window.shift_ns);
        bool is_followed = slice->span->waker.tid && start_ns + SHORTEST_FOLLOWED_NS <= end_ns;

        if (!error && slice->kind == KIND_BLOCKED && start_ns < end_ns &&
            walk.found.count < MAX_PARTS && (slice_is_root(slice) ? !!slice->wait : is_followed))
            error = follow_own_slice(&walk, window.tid, slice, start_ns, end_ns);
    }
    /* The thread's own disks and peers are among the roots now. */
    vector_for_each (entry, timeline)
        if (entry->participant != context->history->participant ||
            kind_info(entry->span.kind)->nesting != NESTING_ROOT || entry->role != TIMELINE_OWN)
            timeline->items[kept++] = *entry;
    timeline->count = kept;
    vector_for_each (entry, &walk.found)
        error = error ?: vector_push(timeline, *entry);
    vector_free(&walk.found);
    vector_free(&slices);
    return error;
}
