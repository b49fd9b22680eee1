/* The client's connection to `whylat serve`: requests, the server's events and its pulse. */
#pragma once

#include "base/failure.h"
#include "peer/channel.h"
#include "peer/peer_events.h"

struct peer_link {
    struct channel channel;
    const struct run_settings *settings;
    struct failure *failure;
    struct event_decoder *decoder;
    struct peer_events events;
    bool on_this_host;
    bool shares_cpus;    /* it is on this kernel, though perhaps in another network namespace */
    bool token_is_wrong; /* the server refused it, and this connection is a guest's */
    int server_cpu;      /* the one that it insists on, or RUN_ANY_CPU */

    uint64_t heard_ns;
    uint64_t pinged_ns;
    unsigned pongs_owed;
    bool sends_clock_offset; /* each pong may then give an EVENT_CLOCK_OFFSET */
    uint64_t offset_error_ns;
    uint64_t offset_time_ns;
};

/* Connects, as a guest if need be. These return 0, or an error that `failure` explains. */
int peer_link_open(struct peer_link *link, const struct run_settings *settings,
                   const struct feed *feed, struct failure *failure);
/* For a client that takes no events, and is of no use as a guest. */
int peer_link_open_trusted(struct peer_link *link, const struct run_settings *settings,
                           struct failure *failure);
void peer_link_close(struct peer_link *link);

int peer_link_send(struct peer_link *link, const struct message *request);
/* The server answers with a pong and with the events that it holds. */
int peer_link_ping(struct peer_link *link);
/* Takes one message, if a whole one is there. Returns 1 if it was a reply. */
int peer_link_receive(struct peer_link *link, struct reply *reply);
/* Why the server sends no events, given its reply to MESSAGE_TRACE. NULL if it sends them. */
const char *peer_link_why_untraced(const struct peer_link *link, const struct reply *reply);
/* The failure of a server that has said nothing for `silence_ns`. */
int peer_link_fail_silent(struct peer_link *link, uint64_t silence_ns);
