#include "explain/completions.h"

#include "base/text.h"

#define MOST_COMPLETIONS 16

static bool is_completion(const struct timeline_span *entry)
{
    return entry->role == TIMELINE_OWN && entry->span.kind == KIND_BLOCKED &&
           text_equal(entry->span.name, NAME_COMPLETION_INTERRUPT);
}

static bool is_sleep(const struct timeline_span *entry)
{
    return entry->role == TIMELINE_OWN && entry->span.kind == KIND_BLOCKED &&
           !is_completion(entry) && !text_equal(entry->span.name, NAME_IDLE_EXIT) &&
           !text_equal(entry->span.name, NAME_FAR_WAKE_UP);
}

static void cut(const struct timeline *timeline, struct timeline_span *completion)
{
    struct span *span = &completion->span;
    struct span last = {.start_ns = span->start_ns, .end_ns = span->start_ns};

    vector_for_each (entry, timeline)
        if (entry->participant == completion->participant && is_sleep(entry) &&
            entry->span.end_ns > last.end_ns && entry->span.end_ns <= span->end_ns)
            last = entry->span;
    /* Of two spans, the later start is the inner one. */
    span->start_ns = MIN(MAX(span->start_ns, last.start_ns + 1), last.end_ns);
    span->end_ns = last.end_ns;
}

void completions_cut_to_sleep(struct timeline *timeline)
{
    size_t cuts = 0;

    /* An iteration holds one for each end, and parts of its neighbours'. */
    vector_for_each (entry, timeline)
        if (is_completion(entry) && cuts++ < MOST_COMPLETIONS)
            cut(timeline, entry);
}
