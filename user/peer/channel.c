#include "peer/channel.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/tcp.h"

struct wire_greeting {
    char name[CHANNEL_GREETING_BYTES - sizeof(uint32_t)];
    uint32_t version;
};

struct wire_header {
    uint32_t type;
    uint32_t size;
};

static struct wire_greeting own_greeting(void)
{
    return (struct wire_greeting){"whylat", htobe32(CHANNEL_VERSION)};
}

int channel_greet(struct channel *channel, uint64_t deadline_ns)
{
    struct wire_greeting greeting = own_greeting();

    return tcp_send(channel->fd, &greeting, sizeof(greeting), deadline_ns);
}

/* perftest opens with its version, such as "6.06". */
static bool is_version_number(const char *text)
{
    return isdigit((unsigned char)text[0]) && strchr(text, '.') &&
           strspn(text, "0123456789.") == strlen(text);
}

int channel_await_greeting(struct channel *channel, uint64_t deadline_ns, enum greeting *greeting,
                           char heard[CHANNEL_GREETING_BYTES + 1])
{
    const struct wire_greeting own = own_greeting();
    struct wire_greeting theirs;

    memset(heard, 0, CHANNEL_GREETING_BYTES + 1);
    int error = tcp_receive(channel->fd, heard, CHANNEL_GREETING_BYTES, deadline_ns);

    if (error && !heard[0])
        return error;
    memcpy(&theirs, heard, sizeof(theirs));
    if (error || memcmp(theirs.name, own.name, sizeof(own.name)) != 0)
        *greeting = is_version_number(heard) ? GREETING_PERFTEST : GREETING_FOREIGN;
    else if (theirs.version == own.version)
        *greeting = GREETING_WHYLAT;
    else
        *greeting = be32toh(theirs.version) < CHANNEL_VERSION ? GREETING_OLDER_VERSION
                                                              : GREETING_NEWER_VERSION;
    return 0;
}

int channel_send(struct channel *channel, const struct message *message, uint64_t deadline_ns)
{
    bool is_events = message->type == MESSAGE_EVENTS;
    size_t size = is_events ? message->events.size : MESSAGE_MAX_BYTES;

    if (vector_reserve(&channel->frame, sizeof(struct wire_header) + size))
        return -ENOMEM;
    uint8_t *body = channel->frame.items + sizeof(struct wire_header);

    if (is_events)
        memcpy(body, message->events.bytes, size);
    else
        size = message_encode(message, body);
    struct wire_header header = {htobe32(message->type), htobe32((uint32_t)size)};

    memcpy(channel->frame.items, &header, sizeof(header));
    return tls_send(channel->tls, channel->frame.items, sizeof(header) + size, deadline_ns);
}

static int receive_up_to(struct channel *channel, size_t total)
{
    if (vector_reserve(&channel->received, total))
        return -ENOMEM;
    while (channel->received.count < total) {
        ssize_t received =
            tls_receive(channel->tls, channel->received.items + channel->received.count,
                        total - channel->received.count);

        if (received < 0)
            return (int)received;
        channel->received.count += (size_t)received;
    }
    return 0;
}

int channel_receive(struct channel *channel, struct message *message)
{
    struct wire_header header;
    int error = receive_up_to(channel, sizeof(header));

    if (error)
        return error;
    memcpy(&header, channel->received.items, sizeof(header));
    uint32_t type = be32toh(header.type);
    size_t size = be32toh(header.size);

    if (type >= MESSAGE_TYPE_COUNT ||
        size > (type == MESSAGE_EVENTS ? channel->events_limit : MESSAGE_MAX_BYTES))
        return -EPROTO;
    error = receive_up_to(channel, sizeof(header) + size);
    if (error)
        return error;
    channel->received.count = 0;
    /* A second message in the same record would wait there, unseen by any poll. */
    if (tls_is_mid_record(channel->tls))
        return -EPROTO;
    return message_decode(type, channel->received.items + sizeof(header), size, message);
}

void channel_close(struct channel *channel)
{
    tls_close(channel->tls);
    channel->tls = NULL;
    if (channel->fd >= 0)
        close(channel->fd);
    channel->fd = -1;
    vector_free(&channel->received);
    vector_free(&channel->frame);
}
