#include "sources/spans/thread_history.h"

#include <errno.h>

#include "base/clock.h"
#include "sources/spans/tracer_internal.h"

#define MAX_DEPTH 16
/* These bound the collector's work. What they leave out is not followed. */
#define VISITS_PER_WINDOW 1024
#define VISITS_PER_ROUND 16384
#define LONG_RUN_NS (100 * NS_PER_US) /* worth a name */

/* Instants here are on the kernel's clock. */
struct entry {
    struct sleep_record logged;
    uint8_t sent; /* a bit for each participant */
};

NAMED_VECTOR(entry_index, struct entry *);

struct fetch {
    struct tracer *tracer;
    const struct feed *feed;
    const struct code_namer *namer;
    VECTOR(struct entry) entries;
    struct entry_index by_owner; /* a thread's entries, or a CPU's occupants; each by end */
    struct entry_index by_lock;
    uint64_t horizon_ns;
    unsigned visits_left;
    uint16_t participant;
};

/* A thread, and the stretch in which it was waited for. */
struct visit {
    struct record_task task;
    uint64_t start_ns;
    uint64_t end_ns;
    unsigned depth;
};

static const struct record_head *head_of(const struct entry *entry)
{
    return &entry->logged.record.head;
}

static uint64_t cpu_owner(unsigned cpu)
{
    return 1ULL << 32 | cpu;
}

static uint64_t owner_of(const struct entry *entry)
{
    return head_of(entry)->type == RECORD_OCCUPANT ? cpu_owner(head_of(entry)->cpu)
                                                   : entry->logged.sleeper.tid;
}

static uint64_t lock_of(const struct entry *entry)
{
    return entry->logged.lock ^ (uint64_t)entry->logged.sleeper.pid << 48;
}

typedef uint64_t key_function(const struct entry *entry);

static int by_key_and_end(const void *left, const void *right, void *key_of)
{
    const struct entry *a = *(struct entry *const *)left;
    const struct entry *b = *(struct entry *const *)right;

    return COMPARE(((key_function *)key_of)(a), ((key_function *)key_of)(b))
               ?: COMPARE(head_of(a)->end_ns, head_of(b)->end_ns);
}

/* The first entry with this key that ends after the instant. */
static struct entry **find(const struct entry_index *index, key_function *key_of, uint64_t key,
                           uint64_t after_ns)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct entry *entry = index->items[middle];

        if (key_of(entry) < key || (key_of(entry) == key && head_of(entry)->end_ns <= after_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return index->items + low;
}

#define for_each_entry(place, index, key_of, key, after_ns)                                        \
    for (__typeof__((index)->items)(place) = (index)->count ? find(index, key_of, key, after_ns)   \
                                                            : NULL;                                \
         (place) && (place) < (index)->items + (index)->count && (key_of)(*(place)) == (key);      \
         (place)++)

static int copy_entry(void *context, const struct sleep_record *logged)
{
    return vector_push(&((struct fetch *)context)->entries, (struct entry){*logged, 0});
}

static int read_logs(struct fetch *fetch, uint64_t from_ns)
{
    int error = cpu_logs_each(&fetch->tracer->logs, LOG_THREADS, from_ns, copy_entry, fetch,
                              &fetch->horizon_ns);

    vector_for_each (entry, &fetch->entries) {
        error = error ?: vector_push(&fetch->by_owner, entry);
        if (head_of(entry)->type == RECORD_BLOCKED && entry->logged.lock &&
            entry->logged.record.waker.tid)
            error = error ?: vector_push(&fetch->by_lock, entry);
    }
    if (fetch->by_owner.count)
        qsort_r(fetch->by_owner.items, fetch->by_owner.count, sizeof(struct entry *),
                by_key_and_end, owner_of);
    if (fetch->by_lock.count)
        qsort_r(fetch->by_lock.items, fetch->by_lock.count, sizeof(struct entry *), by_key_and_end,
                lock_of);
    return error;
}

static int send(const struct fetch *fetch, struct span span)
{
    span.flags |= SPAN_HISTORY;
    span.start_ns = tracer_own_ns(fetch->tracer, span.start_ns);
    span.end_ns = tracer_own_ns(fetch->tracer, span.end_ns);
    span.waker.time_ns = tracer_own_ns(fetch->tracer, span.waker.time_ns);
    return sink_send(&fetch->feed->sink,
                     &(struct event){EVENT_SPAN, fetch->participant, .span = span});
}

static int send_record(const struct fetch *fetch, const struct sleep_record *logged)
{
    struct decoded decoded;
    int error = 0;

    span_decode(&fetch->tracer->decoder, &logged->record, sizeof(*logged), &decoded);
    for (size_t i = 0; i < decoded.count && !error; i++) {
        decoded.spans[i].tid =
            logged->record.head.type == RECORD_OCCUPANT ? 0 : logged->sleeper.tid;
        error = send(fetch, decoded.spans[i]);
    }
    return error;
}

static bool take_unsent(const struct fetch *fetch, struct entry *entry)
{
    uint8_t bit = 1U << fetch->participant % SPAN_PARTICIPANTS;
    bool was_sent = entry->sent & bit;

    entry->sent |= bit;
    return !was_sent;
}

static const char *comm_of(const struct fetch *fetch, const struct visit *visit)
{
    return names_intern_bytes(fetch->feed->names, visit->task.comm, sizeof(visit->task.comm));
}

static int send_cover(const struct fetch *fetch, const struct visit *visit, uint64_t end_ns,
                      uint16_t flags)
{
    return send(fetch, (struct span){visit->start_ns, end_ns, comm_of(fetch, visit),
                                     .tid = visit->task.tid, .pid = visit->task.pid,
                                     .flags = SPAN_COVER | flags, .kind = KIND_CODE});
}

static int send_code(const struct fetch *fetch, const struct visit *visit)
{
    struct span span = {tracer_own_ns(fetch->tracer, visit->start_ns),
                        tracer_own_ns(fetch->tracer, visit->end_ns), .tid = visit->task.tid};

    if (!fetch->namer->name ||
        !fetch->namer->name(fetch->namer->context, comm_of(fetch, visit), &span))
        return 0;
    span.start_ns = visit->start_ns;
    span.end_ns = visit->end_ns;
    return send(fetch, span);
}

static int send_wait(struct fetch *fetch, struct entry *wait)
{
    const struct record_head *head = head_of(wait);
    int error = take_unsent(fetch, wait) ? send_record(fetch, &wait->logged) : 0;

    for_each_entry (occupant, &fetch->by_owner, owner_of, cpu_owner(head->cpu), head->start_ns) {
        if (error || head->type != RECORD_WAIT || head_of(*occupant)->start_ns >= head->end_ns)
            break;
        error = take_unsent(fetch, *occupant) ? send_record(fetch, &(*occupant)->logged) : 0;
    }
    return error;
}

static int follow(struct fetch *fetch, const struct visit *visit);

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static int follow_piece(struct fetch *fetch, const struct visit *visit,
                        const struct sleep_record *piece, bool sends)
{
    const struct record *record = &piece->record;
    struct visit waker = {record->task, MAX(record->head.start_ns, visit->start_ns),
                          MIN(record->head.end_ns, visit->end_ns), visit->depth + 1};
    int error = sends ? send_record(fetch, piece) : 0;

    waker.task.tid = record->waker.tid;
    return error || !waker.task.tid || waker.start_ns >= waker.end_ns ? error
                                                                      : follow(fetch, &waker);
}

/* The last waker of a lock is only its last holder. Each earlier one woke another waiter. */
static int follow_sleep(struct fetch *fetch, const struct visit *visit, struct entry *sleep)
{
    struct sleep_record rest = sleep->logged;
    bool is_unsent = take_unsent(fetch, sleep);
    int error = 0;

    for_each_entry (other, &fetch->by_lock, lock_of, lock_of(sleep), rest.record.head.start_ns) {
        if (error || !rest.lock || head_of(*other)->end_ns >= rest.record.head.end_ns)
            break;
        struct sleep_record piece = rest;

        rest.record.head.start_ns = piece.record.head.end_ns = head_of(*other)->end_ns;
        piece.record.task = (*other)->logged.record.task;
        piece.record.waker = (*other)->logged.record.waker;
        error = follow_piece(fetch, visit, &piece, is_unsent);
    }
    /* The traced thread's own sleep has come through the ring. */
    if (!visit->depth)
        sleep->sent = rest.record.head.start_ns == head_of(sleep)->start_ns ? 0 : sleep->sent;
    return error ?: follow_piece(fetch, visit, &rest, is_unsent && (visit->depth || sleep->sent));
}

static int follow(struct fetch *fetch, const struct visit *visit)
{
    uint64_t running_ns = visit->end_ns - visit->start_ns;
    uint64_t gone_ns = fetch->horizon_ns;
    int error = 0;

    if (!fetch->visits_left || visit->depth > MAX_DEPTH)
        return 0;
    fetch->visits_left--;
    for_each_entry (entry, &fetch->by_owner, owner_of, visit->task.tid, visit->start_ns) {
        const struct record_head *head = head_of(*entry);

        if (head->flags & RECORD_START_UNKNOWN) {
            gone_ns = head->end_ns <= visit->end_ns ? MAX(gone_ns, head->end_ns) : gone_ns;
            continue;
        }
        if (error || head->start_ns >= visit->end_ns)
            break;
        running_ns = SATURATING_SUB(running_ns, MIN(head->end_ns, visit->end_ns) -
                                                    MAX(head->start_ns, visit->start_ns));
        if (head->type == RECORD_BLOCKED)
            error = follow_sleep(fetch, visit, *entry);
        else if (visit->depth)
            error = send_wait(fetch, *entry);
    }
    error = error ?: send_cover(fetch, visit, visit->end_ns, 0);
    if (!error && visit->depth && gone_ns > visit->start_ns)
        error = send_cover(fetch, visit, MIN(gone_ns, visit->end_ns), SPAN_GONE);
    return error || !visit->depth || running_ns < LONG_RUN_NS ? error : send_code(fetch, visit);
}
/* NOLINTEND(misc-no-recursion) */

static int follow_window(struct fetch *fetch, const struct slow_window *window)
{
    uint64_t offset_ns = (uint64_t)fetch->tracer->clock_offset_ns;
    struct visit visit = {.start_ns = window->start_ns - offset_ns,
                          .end_ns = window->end_ns - offset_ns};

    fetch->participant = window->participant;
    visit.task.tid = window->tid;
    if (fetch->horizon_ns > visit.start_ns) {
        int error = send_cover(fetch, &visit, MIN(fetch->horizon_ns, visit.end_ns), SPAN_GONE);

        if (error)
            return error;
    }
    for_each_entry (entry, &fetch->by_owner, owner_of, window->tid, visit.start_ns) {
        if (head_of(*entry)->start_ns >= visit.end_ns)
            break;
        if (head_of(*entry)->type != RECORD_BLOCKED)
            continue;
        visit.task = (*entry)->logged.sleeper;
        return follow(fetch, &visit);
    }
    return 0;
}

static bool may_hold_sleep(const struct tracer *tracer, const struct slow_window *window)
{
    return !window->goes_on && window->start_ns < tracer->last_sleep_ns;
}

int thread_history_send(struct tracer *tracer, const struct feed *feed,
                        const struct slow_windows *windows, const struct code_namer *namer)
{
    struct fetch fetch = {.tracer = tracer, .feed = feed, .namer = namer};
    unsigned visits_left = VISITS_PER_ROUND;
    uint64_t from_ns = UINT64_MAX;

    vector_for_each (window, windows)
        if (may_hold_sleep(tracer, window))
            from_ns = MIN(from_ns, window->start_ns);
    if (from_ns == UINT64_MAX || !tracer->logs.sizes[LOG_THREADS])
        return 0;
    int error = read_logs(&fetch, from_ns - (uint64_t)tracer->clock_offset_ns);

    vector_for_each (window, windows) {
        if (error || !may_hold_sleep(tracer, window))
            continue;
        fetch.visits_left = MIN(visits_left, VISITS_PER_WINDOW);
        visits_left -= fetch.visits_left;
        error = follow_window(&fetch, window);
        visits_left += fetch.visits_left;
    }
    vector_free(&fetch.entries);
    vector_free(&fetch.by_owner);
    vector_free(&fetch.by_lock);
    return error;
}
