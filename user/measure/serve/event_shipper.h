/* Gathers a server's events into blocks, so that they cross the network in few packets. */
#pragma once

#include "model/facts.h"
#include "peer/channel.h"

struct event_shipper {
    struct feed feed;
    struct event_encoder *encoder;
    struct channel *channel;
    uint64_t timeout_ns;
    bool discards; /* for a client that is owed no events */
};

/* Returns 0 or -ENOMEM. The shipper must stay where it is. */
int event_shipper_open(struct event_shipper *shipper, struct channel *channel, uint64_t timeout_ns);
/* Also for one that is zeroed. */
void event_shipper_close(struct event_shipper *shipper);
/* Sends what it holds; a full block goes by itself. Returns as channel_send. */
int event_shipper_flush(struct event_shipper *shipper);
