#include "peer/peer_events.h"

#include <errno.h>

#include "model/event_check.h"

#define MAX_TEXTS 1024

static bool is_the_peers_to_send(struct peer_events *events, const struct event *event)
{
    switch (event->type) {
    case EVENT_SPAN:
    case EVENT_GAP:
    case EVENT_ITERATION:
    case EVENT_SAMPLE:
    case EVENT_LOSS:
    case EVENT_COUNTER:
        return true;
    case EVENT_SYNC:
        return event->sync.series < events->series_count;
    case EVENT_FACT:
    case EVENT_NOTE:
        return ++events->texts <= MAX_TEXTS;
    default:
        return false;
    }
}

static int accept_event(void *context, const struct event *event)
{
    struct peer_events *events = context;

    if (event->participant != PARTICIPANT_PEER || !is_the_peers_to_send(events, event) ||
        !event_is_sound(event, events->series_count))
        return -EBADMSG;
    return sink_send(&events->feed->sink, event);
}

struct feed peer_events_feed(struct peer_events *events)
{
    return (struct feed){{accept_event, events}, events->feed->names};
}
