#include "explain/stages.h"

#include "base/text.h"
#include "explain/overhead.h"
#include "model/request_stages.h"

static bool is_own_stage(const struct timeline_span *entry)
{
    return entry->role == TIMELINE_OWN && span_is_stage(&entry->span);
}

bool stages_exist(const struct timeline *timeline)
{
    vector_for_each (entry, timeline)
        if (is_own_stage(entry))
            return true;
    return false;
}

bool stages_await_event(const struct timeline *timeline)
{
    vector_for_each (entry, timeline)
        if (is_own_stage(entry) && text_equal(entry->span.name, STAGE_AWAITS_EVENT))
            return true;
    return false;
}

/* Whether the events in a stage can have cost all the rest of it, outside their tracepoints. */
static bool may_be_overhead(const struct slices *slices, const struct span *stage)
{
    uint64_t rest_ns = 0;
    uint64_t most_ns = 0;

    vector_for_each (slice, slices) {
        if (slice->span == stage)
            rest_ns += slice->end_ns - slice->start_ns;
        else if (slice->end_ns > stage->start_ns && slice->start_ns < stage->end_ns &&
                 slice->span->kind != KIND_SYSCALL)
            most_ns += OVERHEAD_MOST_NS;
    }
    return rest_ns <= most_ns;
}

static bool is_cause(const struct slices *slices, const struct span *stage, bool sees_all)
{
    if (stage->kind == KIND_FABRIC)
        return !text_equal(stage->name, STAGE_OTHER_THREAD);
    return sees_all && !text_equal(stage->name, STAGE_AWAITS_EVENT) &&
           !may_be_overhead(slices, stage);
}

void stages_weigh(struct slices *slices, bool sees_all)
{
    const struct span *stage = NULL;
    bool counts = false;

    vector_for_each (slice, slices) {
        if (slice->span->flags & SPAN_TRANSPORT && slice->kind != KIND_UNKNOWN)
            slice->kind = KIND_TRANSPORT;
        if (!is_own_stage(slice_entry(slice)))
            continue;
        if (slice->span != stage) {
            stage = slice->span;
            counts = is_cause(slices, stage, sees_all);
        }
        slice->traced = false;
        slice->kind = counts ? slice->kind : KIND_UNKNOWN;
    }
}
