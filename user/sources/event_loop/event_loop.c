/* Times the turns of an unmodified program's threads, from the syscalls in which they wait. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "host/process_ids.h"
#include "sources/event_loop/go_threads.h"
#include "sources/event_loop/loop_names.h"
#include "sources/event_loop/stuck_threads.h"
#include "sources/event_loop/turns.h"
#include "sources/source.h"
#include "whylat/mark_layout.h"

/* Turns differ with their work, and shorter own code cannot be sampled. */
#define LEAST_EXCESS_NS (100 * NS_PER_US)
#define HOLD_NS (2 * NS_PER_SECOND) /* of the kernel's spans, for a thread that is undecided */
#define FEWEST_TURNS_TO_HANG 16     /* fewer may have been a program's start, and not its loop */
#define LONG_ABANDONED_NS (20 * NS_PER_MS)
#define MAX_LOOPS 256

struct loop {
    struct timed_name *timed;
    uint64_t next_reference_ns;
};

struct thread {
    struct event_loop *source;
    struct turns turns;
    VECTOR(struct wait_call) arrived; /* by time: they come through the rings of several CPUs */
    const volatile uint64_t *turn_since_ns;
    const char *comm;
    struct loop *loop;
    int loop_call; /* that `loop` was found for */
    uint32_t tid;
    enum go_thread go;
};

struct event_loop {
    const struct event_loop_request *request;
    struct series_table *table;
    struct map threads;  /* by tid */
    struct map programs; /* for go_thread_of */
    struct stuck_threads stuck;
    const char *stuck_note;
    struct thread *latest;
    struct loop loops[MAX_LOOPS];
    size_t loop_count;
    struct loss ring_loss; /* the latest */
    uint64_t read_ns;
    int64_t clock_offset_ns;
    bool has_seen_waits;
    bool is_withdrawn;
};

static void free_thread(struct thread *thread)
{
    turns_free(&thread->turns);
    vector_free(&thread->arrived);
    free(thread);
}

static void forget_threads(struct event_loop *source)
{
    struct thread **thread = NULL;

    for (size_t cursor = 0; (thread = map_next(&source->threads, &cursor, NULL));)
        free_thread(*thread);
    map_free(&source->threads);
    source->latest = NULL;
}

static bool is_wanted(const struct source_requests *requests)
{
    return requests->event_loop.wanted;
}

static int open_source(const struct source_context *context, void **opened)
{
    struct event_loop *source = calloc(1, sizeof(*source));

    if (!source)
        return log_failure(-ENOMEM, "out of memory");
    source->request = &context->requests->event_loop;
    source->table = context->table;
    source->threads = MAP_OF(uint32_t, struct thread *);
    source->clock_offset_ns = process_own_clock_offset_ns();
    *opened = source;
    return 0;
}

static void close_source(void *source)
{
    forget_threads(source);
    map_free(&((struct event_loop *)source)->programs);
    vector_free(&((struct event_loop *)source)->stuck);
    free(source);
}

static int add_process(void *context, pid_t pid)
{
    struct event_loop *source = context;
    const struct feed *feed = &series_table_options(source->table)->feed;
    size_t known = source->stuck.count;
    int error = stuck_threads_find(&source->stuck, pid);
    const char *stopped = stuck_threads_stopped(&source->stuck, known, feed->names);

    return error || !stopped ? error : feed_note(feed, PARTICIPANT_LOCAL, "%s", stopped);
}

static struct thread *need_thread(struct event_loop *source, const struct wait_call *call)
{
    if (source->latest && source->latest->tid == call->tid)
        return source->latest;
    struct thread **slot = map_insert(&source->threads, &call->tid);

    if (slot && !*slot && (*slot = calloc(1, sizeof(**slot))))
        **slot = (struct thread){source, .turn_since_ns = call->turn_since_ns, .tid = call->tid};
    if (slot && !*slot)
        map_remove(&source->threads, &call->tid);
    return source->latest = slot ? *slot : NULL;
}

static int take_call(void *context, const struct wait_call *call)
{
    struct event_loop *source = context;

    if (source->is_withdrawn)
        return 0;
    struct thread *thread = need_thread(source, call);

    if (!thread || vector_push(&thread->arrived, *call))
        return -ENOMEM;
    if (call->comm && call->comm != thread->comm)
        thread->go = go_thread_of(&source->programs, call->pid, call->tid);
    thread->comm = call->comm ?: thread->comm;
    for (struct wait_call *place = thread->arrived.items + thread->arrived.count - 1;
         place > thread->arrived.items && place[-1].end_ns > call->end_ns; place--) {
        place[0] = place[-1];
        place[-1] = *call;
    }
    return 0;
}

static struct loop *loop_of(struct thread *thread)
{
    struct event_loop *source = thread->source;
    const struct wait_site *site = work_waits_main(&thread->turns.waits);
    /* Any of Go's threads runs any goroutine, wherever it last waited. */
    int call = thread->go ? GO_WAIT : site->number;

    if (thread->loop && thread->loop_call == call)
        return thread->loop;
    const char *name = loop_name_of(series_table_options(source->table)->feed.names, thread->tid,
                                    thread->comm, call, site->object == OBJECT_CLIENTS);

    if (source->loop_count + 1 >= MAX_LOOPS)
        name = "(other threads)";
    struct timed_name *timed = series_table_find(source->table, name, strlen(name));
    struct loop *loop = source->loops;

    if (!timed)
        return NULL;
    while (loop < source->loops + source->loop_count && loop->timed != timed)
        loop++;
    source->loop_count += loop == source->loops + source->loop_count;
    loop->timed = timed;
    timed_name_loosen(timed, LEAST_EXCESS_NS);
    thread->loop_call = call;
    return thread->loop = loop;
}

static int take_turn(void *context, const struct iteration *ended)
{
    struct thread *thread = context;
    struct event_loop *source = thread->source;
    struct iteration turn = *ended;

    if (thread->go == GO_MONITOR)
        return 0;
    struct loop *loop = loop_of(thread);

    if (!loop)
        return -ENOMEM;
    struct histogram *histogram = timed_name_histogram(loop->timed);
    uint64_t ns = turn.end_ns - turn.start_ns;
    bool is_slow = ns > timed_name_threshold_ns(loop->timed);

    /* It may be two turns, and the wait between them. */
    if (is_slow && turn.start_ns <= source->ring_loss.end_ns &&
        turn.end_ns >= source->ring_loss.start_ns) {
        series_table_note_lost(source->table, LOSS_UNTIMED, 1);
        return 0;
    }
    /* The end of a process wakes its idle threads, and that is no turn. */
    if (turn.flags && ns < LONG_ABANDONED_NS)
        return 0;
    histogram_add(histogram, ns);
    if (!turn.flags && turn.start_ns >= loop->next_reference_ns) {
        turn.flags = ITERATION_REFERENCE;
        if (histogram->count >= WHYLAT_FIRST_SPANS)
            loop->next_reference_ns = turn.start_ns + (source->request->reference_period_ns
                                                           ?: WHYLAT_REFERENCE_PERIOD_NS);
    }
    return turn.flags || is_slow ? timed_name_offer(loop->timed, &turn) : 0;
}

static int read_source(void *context, UNUSED bool is_last)
{
    ((struct event_loop *)context)->read_ns = clock_now_ns();
    return 0;
}

static int admit(void *context, struct event *event)
{
    struct event_loop *source = context;

    if (event->type == EVENT_LOSS && event->loss.reason == LOSS_RING_FULL && event->loss.end_ns)
        source->ring_loss = event->loss;
    return 0;
}

/* A call from before the drain began has all earlier ones of its thread in that drain too. */
static int take_arrived(struct thread *thread, uint64_t before_ns, const struct turn_hooks *hooks)
{
    size_t taken = 0;
    int error = 0;

    for (;
         !error && taken < thread->arrived.count && thread->arrived.items[taken].end_ns < before_ns;
         taken++) {
        /* After an exec, or with a reused id, it is another program. */
        if (thread->turns.has_ended) {
            turns_free(&thread->turns);
            thread->turns = (struct turns){0};
            thread->loop = NULL;
        }
        thread->turns.waits.is_go = thread->go != GO_NOT;
        error = turns_add(&thread->turns, &thread->arrived.items[taken], hooks);
    }
    thread->arrived.count -= taken;
    if (taken)
        memmove(thread->arrived.items, thread->arrived.items + taken,
                thread->arrived.count * sizeof(*thread->arrived.items));
    return error;
}

static int note_open_turn(struct thread *thread)
{
    const struct turns *turns = &thread->turns;
    struct event_loop *source = thread->source;
    uint64_t start_ns = turns->held.count ? turns->held.items->call.start_ns : turns->open_ns;

    if (turns->held.count)
        series_table_note_open(source->table,
                               MAX(start_ns, SATURATING_SUB(source->read_ns, HOLD_NS)));
    if (!turns->open_ns || turns->open_ns >= source->read_ns || thread->go == GO_MONITOR)
        return 0;
    if (turns->count < FEWEST_TURNS_TO_HANG && !source->request->chosen.count &&
        work_waits_main(&turns->waits)->object != OBJECT_CLIENTS) {
        series_table_note_open(source->table,
                               MAX(start_ns, SATURATING_SUB(source->read_ns, HOLD_NS)));
        return 0;
    }
    const struct iteration open = {.index = turns->count,
                                   .start_ns = start_ns,
                                   .end_ns = source->read_ns,
                                   .tid = thread->tid,
                                   .cpu = turns->cpu};
    struct loop *loop = loop_of(thread);

    return loop ? timed_name_note_open(loop->timed, &open) : -ENOMEM;
}

static int conclude_thread(struct thread *thread, bool is_last)
{
    struct event_loop *source = thread->source;
    const struct turn_hooks hooks = {&source->request->chosen, take_turn, thread};
    int error = take_arrived(thread, is_last ? UINT64_MAX : source->read_ns, &hooks)
                    ?: turns_decide(&thread->turns, source->read_ns, is_last, &hooks);

    if (error || thread->turns.has_ended || !thread->turns.waits.count)
        return error;
    source->has_seen_waits = true;
    series_table_watch(
        source->table, thread->loop ? thread->loop->timed : NULL,
        (struct deadline){thread->turn_since_ns, -source->clock_offset_ns, .tid = thread->tid});
    return note_open_turn(thread);
}

static int report_stuck(struct event_loop *source)
{
    const struct feed *feed = &series_table_options(source->table)->feed;

    source->stuck_note = stuck_threads_confirm(&source->stuck, feed->names);
    if (!source->stuck_note)
        return 0;
    series_table_note_lost(source->table, LOSS_UNTIMED, source->stuck.count);
    source->stuck.count = 0;
    return feed_note(feed, PARTICIPANT_LOCAL, "%s", source->stuck_note);
}

static int conclude(void *context, bool is_last)
{
    struct event_loop *source = context;
    VECTOR(struct thread *) gone = {0};
    struct thread **thread = NULL;
    int error = 0;

    for (size_t cursor = 0; !error && (thread = map_next(&source->threads, &cursor, NULL));) {
        error = conclude_thread(*thread, is_last);
        if (!error && (*thread)->turns.has_ended && !(*thread)->arrived.count)
            error = vector_push(&gone, *thread);
    }
    vector_for_each (ended, &gone) {
        map_remove(&source->threads, &(*ended)->tid);
        free_thread(*ended);
    }
    vector_free(&gone);
    source->latest = NULL;
    return error || !is_last || source->is_withdrawn ? error : report_stuck(source);
}

static int withdraw(void *context)
{
    struct event_loop *source = context;
    int error = 0;

    forget_threads(source);
    for (size_t i = 0; i < source->loop_count; i++)
        error = error ?: timed_name_withdraw(source->loops[i].timed);
    source->loop_count = 0;
    source->is_withdrawn = true;
    return error;
}

static const char *awaited(const void *source)
{
    return ((const struct event_loop *)source)->loop_count ? NULL : "event loop";
}

static void explain_silence(const void *context, const char *target)
{
    const struct event_loop *source = context;

    if (source->is_withdrawn)
        return;
    if (source->stuck_note)
        log_error("%s", source->stuck_note);
    else if (source->request->chosen.count)
        log_error("no thread of %s came back to a syscall of --waits-in meanwhile; 'whylat count' "
                  "lists its syscalls, and without that flag whylat chooses",
                  target);
    else
        log_error(
            "found no event loop in %s: no thread %s for work (epoll, poll, select, io_uring, "
            "accept, a read that sleeps, a sleep or a futex); give it work while whylat "
            "runs, or time a function with --function",
            target, source->has_seen_waits ? "came back to its wait" : "began or ended a wait");
}

const struct source_ops event_loop_source = {
    .name = "event loop",
    .is_wanted = is_wanted,
    .open = open_source,
    .close = close_source,
    .add_process = add_process,
    .read = read_source,
    .admit = admit,
    .take_call = take_call,
    .conclude = conclude,
    .withdraw = withdraw,
    .awaited = awaited,
    .explain_silence = explain_silence,
};
