/*
 * The control connection between `run` and `serve`. Each end greets in clear, so that other
 * versions and programs can be told apart. Then come a TLS handshake, and framed messages.
 */
#pragma once

#include "base/vector.h"
#include "loop/message.h"
#include "peer/tls.h"

#define CHANNEL_VERSION 2
/* As long as perftest's first message, so that its programs answer instead of waiting. */
#define CHANNEL_GREETING_BYTES 16

enum greeting {
    GREETING_WHYLAT,
    GREETING_OLDER_VERSION,
    GREETING_NEWER_VERSION,
    GREETING_PERFTEST,
    GREETING_FOREIGN,
};

/* Zero all but the first two. */
struct channel {
    int fd;
    size_t events_limit; /* the largest MESSAGE_EVENTS to accept; 0: none */
    struct tls *tls;     /* opened after the greetings; closed with the channel */
    VECTOR(uint8_t) received;
    VECTOR(uint8_t) frame;
};

/* These return 0 or a negative errno: those of tcp.h and tls.h, or -EPROTO for a bad message. */
int channel_greet(struct channel *channel, uint64_t deadline_ns);
/* `heard` gets the start of what came, for a message about a stranger. */
int channel_await_greeting(struct channel *channel, uint64_t deadline_ns, enum greeting *greeting,
                           char heard[CHANNEL_GREETING_BYTES + 1]);
int channel_send(struct channel *channel, const struct message *message, uint64_t deadline_ns);
/* Never waits: -EAGAIN until a message is whole. MESSAGE_EVENTS' bytes last until the next call. */
int channel_receive(struct channel *channel, struct message *message);
void channel_close(struct channel *channel);
