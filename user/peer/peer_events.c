#include "peer/peer_events.h"

#include <errno.h>

#define MAX_TEXTS 1024
/* Keeps sums and differences of instants inside int64_t. */
#define LATEST_INSTANT (INT64_MAX / 4)

static bool in_order(uint64_t start_ns, uint64_t end_ns)
{
    return start_ns <= end_ns && end_ns <= LATEST_INSTANT;
}

static bool is_sound(struct peer_events *events, const struct event *event)
{
    const struct iteration *turn = &event->iteration;

    switch (event->type) {
    case EVENT_SPAN:
        return in_order(event->span.start_ns, event->span.end_ns);
    case EVENT_GAP:
        return in_order(event->gap.start_ns, event->gap.end_ns);
    case EVENT_ITERATION:
        return turn->series < events->series_count && turn->start_ns <= turn->middle_ns &&
               in_order(turn->middle_ns, turn->end_ns);
    case EVENT_SAMPLE:
        return in_order(0, event->sample.time_ns);
    case EVENT_LOSS:
        return in_order(event->loss.start_ns, event->loss.end_ns);
    case EVENT_SYNC:
        return event->sync.series < events->series_count && in_order(0, event->sync.keep_from_ns);
    case EVENT_COUNTER:
        return event->counter.name && in_order(event->counter.start_ns, event->counter.end_ns);
    case EVENT_FACT:
        return event->fact.key && ++events->texts <= MAX_TEXTS;
    case EVENT_NOTE:
        return event->note && ++events->texts <= MAX_TEXTS;
    default:
        return false;
    }
}

static int accept_event(void *context, const struct event *event)
{
    struct peer_events *events = context;

    if (event->side != SIDE_REMOTE || !is_sound(events, event))
        return -EBADMSG;
    return sink_send(&events->feed->sink, event);
}

struct feed peer_events_feed(struct peer_events *events)
{
    return (struct feed){{accept_event, events}, events->feed->names};
}
