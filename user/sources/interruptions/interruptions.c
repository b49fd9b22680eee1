#include "sources/interruptions/interruptions.h"

#include "base/macros.h"

static int add_stretch(struct interruptions *interruptions, const struct span *span)
{
    return vector_push(&interruptions->open,
                       (struct stretch){span->start_ns, span->end_ns, span->tid, span->cpu});
}

int interruptions_add(struct interruptions *interruptions, const struct span *span)
{
    if (!span->tid || kind_info(span->kind)->is_voluntary)
        return 0;
    return span->kind == KIND_STOPPED ? vector_push(&interruptions->stops, *span)
                                      : add_stretch(interruptions, span);
}

static int busy_threads_first(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;

    return COMPARE(a->flags & SPAN_WAS_ASLEEP, b->flags & SPAN_WAS_ASLEEP) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->start_ns, b->start_ns);
}

static bool is_same_stop(const struct span *a, const struct span *b)
{
    return a->name == b->name && a->pid == b->pid && a->start_ns < b->end_ns &&
           b->start_ns < a->end_ns;
}

/*
 * A stop holds idle threads too, and they lose nothing. But one of them may have been about to
 * wake, so a stop that found every thread asleep counts once.
 */
static int take_stops(struct interruptions *interruptions, uint64_t before_ns)
{
    struct span *stops = interruptions->stops.items;
    size_t taken = 0;
    int error = 0;

    /* The threads of one stop resume one after another. */
    vector_for_each (stop, &interruptions->stops)
        if (stop->end_ns >= before_ns && stops->end_ns + INTERRUPTION_LONGEST_HOLD_NS > before_ns)
            return 0;
    vector_sort(&interruptions->stops, busy_threads_first);
    vector_for_each (stop, &interruptions->stops) {
        bool is_counted = false;

        for (size_t i = 0; i < taken && stop->flags & SPAN_WAS_ASLEEP && !is_counted; i++)
            is_counted = is_same_stop(&stops[i], stop);
        if (!is_counted && !error)
            error = add_stretch(interruptions, stop);
        if (!is_counted)
            stops[taken++] = *stop;
    }
    interruptions->stops.count = 0;
    return error;
}

static int by_start(const void *left, const void *right)
{
    const struct stretch *a = left;
    const struct stretch *b = right;

    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->tid, b->tid);
}

static int by_thread(const void *left, const void *right)
{
    const struct stretch *a = left;
    const struct stretch *b = right;

    return COMPARE(a->tid, b->tid) ?: by_start(a, b);
}

static void join(struct interruptions *interruptions)
{
    struct stretch *last = NULL;
    size_t kept = 0;

    vector_sort(&interruptions->open, by_thread);
    vector_for_each (stretch, &interruptions->open) {
        if (last && last->tid == stretch->tid &&
            stretch->start_ns <= last->end_ns + interruptions->join_ns) {
            last->end_ns = MAX(last->end_ns, stretch->end_ns);
        } else {
            last = &interruptions->open.items[kept++];
            *last = *stretch;
        }
    }
    interruptions->open.count = kept;
}

static int send_stretch(struct interruptions *interruptions, const struct stretch *stretch,
                        const struct sink *sink)
{
    const struct iteration iteration = {.index = interruptions->next_index++,
                                        .start_ns = stretch->start_ns,
                                        .middle_ns = stretch->start_ns,
                                        .end_ns = stretch->end_ns,
                                        .tid = stretch->tid,
                                        .cpu = stretch->cpu,
                                        .flags = ITERATION_SLOW};

    return sink_send(sink, &(struct event){.type = EVENT_ITERATION, .iteration = iteration});
}

int interruptions_close(struct interruptions *interruptions, uint64_t before_ns,
                        const struct sink *sink)
{
    size_t kept = 0;
    int error = take_stops(interruptions, before_ns);

    /* What a waiting stop may join waits with it. */
    vector_for_each (stop, &interruptions->stops)
        before_ns = MIN(before_ns, SATURATING_SUB(stop->start_ns, interruptions->join_ns));
    join(interruptions);
    vector_sort(&interruptions->open, by_start);
    vector_for_each (stretch, &interruptions->open) {
        uint64_t duration_ns = stretch->end_ns - stretch->start_ns;

        /* One that goes on and on is cut, or it would never be reported. */
        if (stretch->end_ns >= before_ns && duration_ns < INTERRUPTION_LONGEST_HOLD_NS)
            interruptions->open.items[kept++] = *stretch;
        else if (!error && duration_ns > interruptions->threshold_ns)
            error = send_stretch(interruptions, stretch, sink);
    }
    interruptions->open.count = kept;
    return error;
}

void interruptions_free(struct interruptions *interruptions)
{
    vector_free(&interruptions->open);
    vector_free(&interruptions->stops);
}
