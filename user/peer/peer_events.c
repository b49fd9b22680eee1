#include "peer/peer_events.h"

#include <errno.h>

#include "base/text.h"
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
    int error = sink_send(&events->feed->sink, event);

    /* The server was asked for its events and may give them, but its tracer failed. */
    if (!error && event->type == EVENT_FACT && text_equal(event->fact.key, FACT_UNTRACED))
        error = peer_events_are_missing(events);
    return error;
}

int peer_events_are_missing(const struct peer_events *events)
{
    return feed_loss(events->feed, PARTICIPANT_PEER, (struct loss){0, 0, 1, LOSS_PEER_UNTRACED});
}

struct feed peer_events_feed(struct peer_events *events)
{
    return (struct feed){{accept_event, events}, events->feed->names};
}
