/* Lets through only what a server may say of itself: no result, no other participant, no endless
 * text. */
#pragma once

#include "model/facts.h"

struct peer_events {
    const struct feed *feed;
    uint32_t series_count; /* opened so far; the caller keeps it */
    unsigned texts;
};

/* A feed for event_decoder_run. Its sink returns -EBADMSG for an event that is out of bounds. */
struct feed peer_events_feed(struct peer_events *events);
/* Counts a loss: the user gave a token, and the peer is not traced all the same. */
int peer_events_are_missing(const struct peer_events *events);
