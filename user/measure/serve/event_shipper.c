#include "measure/serve/event_shipper.h"

#include <errno.h>

#include "store/event_codec.h"

int event_shipper_flush(struct event_shipper *shipper)
{
    if (!shipper->encoder || event_encoder_is_empty(shipper->encoder))
        return 0;
    struct event_block block = event_encoder_take(shipper->encoder);
    struct message message = {MESSAGE_EVENTS, .events = {block.bytes, block.size}};

    return channel_send(shipper->channel, &message, clock_now_ns() + shipper->timeout_ns);
}

static int accept_event(void *context, const struct event *event)
{
    struct event_shipper *shipper = context;

    if (shipper->discards)
        return 0;
    int error = event_encoder_add(shipper->encoder, event);

    return error || !event_encoder_is_full(shipper->encoder) ? error : event_shipper_flush(shipper);
}

int event_shipper_open(struct event_shipper *shipper, struct channel *channel, uint64_t timeout_ns)
{
    *shipper = (struct event_shipper){
        .feed = {{accept_event, shipper}, names_new(NAMES_DEFAULT_LIMIT)},
        .encoder = event_encoder_new(),
        .channel = channel,
        .timeout_ns = timeout_ns,
    };
    return shipper->feed.names && shipper->encoder ? 0 : -ENOMEM;
}

void event_shipper_close(struct event_shipper *shipper)
{
    event_encoder_free(shipper->encoder);
    names_free(shipper->feed.names);
}
