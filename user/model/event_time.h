/* The time that an event covers. */
#pragma once

#include "model/event.h"

static inline bool event_time_is(uint64_t from_ns, uint64_t to_ns, uint64_t *start_ns,
                                 uint64_t *end_ns)
{
    *start_ns = from_ns;
    *end_ns = to_ns;
    return true;
}

/* False for one that covers none, such as a fact. */
static inline bool event_time(const struct event *event, uint64_t *start_ns, uint64_t *end_ns)
{
    switch (event->type) {
    case EVENT_SPAN:
        return event_time_is(event->span.start_ns, event->span.end_ns, start_ns, end_ns);
    case EVENT_GAP:
        return event_time_is(event->gap.start_ns, event->gap.end_ns, start_ns, end_ns);
    case EVENT_ITERATION:
        return event_time_is(event->iteration.start_ns, event->iteration.end_ns, start_ns, end_ns);
    case EVENT_SAMPLE:
        return event_time_is(event->sample.time_ns, event->sample.time_ns, start_ns, end_ns);
    case EVENT_LOSS:
        return event_time_is(event->loss.start_ns, event->loss.end_ns, start_ns, end_ns);
    case EVENT_COUNTER:
        return event_time_is(event->counter.start_ns, event->counter.end_ns, start_ns, end_ns);
    default:
        return false;
    }
}
