#include "explain/interruptions.h"

#include "base/macros.h"

int interruptions_add(struct interruptions *interruptions, const struct span *span)
{
    if (!span->tid || kind_info(span->kind)->is_voluntary)
        return 0;
    return vector_push(&interruptions->open,
                       (struct stretch){span->start_ns, span->end_ns, span->tid, span->cpu});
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

    histogram_add(&interruptions->durations, stretch->end_ns - stretch->start_ns);
    return sink_send(sink, &(struct event){.type = EVENT_ITERATION, .iteration = iteration});
}

int interruptions_close(struct interruptions *interruptions, uint64_t before_ns,
                        const struct sink *sink)
{
    size_t kept = 0;
    int error = 0;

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
}
