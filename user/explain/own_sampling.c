#include "explain/own_sampling.h"

#include "base/text.h"

static bool is_perf_interrupt(const struct span *span)
{
    return kind_is_interrupt(span->kind) &&
           (text_starts_with(span->name, "perf_") || text_equal(span->name, "arm-pmu"));
}

void own_sampling_mark(struct evidence *evidence, const char *name)
{
    if (!evidence->samples.count)
        return;
    vector_for_each (entry, &evidence->spans) {
        struct span *span = &entry->span;

        if (!is_perf_interrupt(span))
            continue;
        vector_for_each (sample, &evidence->samples) {
            if (sample->cpu != span->cpu || sample->time_ns < span->start_ns ||
                sample->time_ns > span->end_ns)
                continue;
            span->name = name;
            span->detail = span->source = NULL;
            span->pid = 0;
            span->flags |= SPAN_SELF;
        }
    }
}

bool own_sampling_made(const struct outlier *outlier, const char *name, uint64_t threshold_ns)
{
    uint64_t without_ns = outlier->duration_ns;

    vector_for_each (cause, &outlier->causes)
        if (cause->culprit.name == name)
            without_ns -= cause->ns;
    return without_ns < outlier->duration_ns && without_ns <= threshold_ns;
}
