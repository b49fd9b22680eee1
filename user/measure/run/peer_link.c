#include "measure/run/peer_link.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/cpu_mask.h"
#include "base/format.h"
#include "base/log.h"
#include "host/host_facts.h"
#include "host/tcp.h"
#include "store/event_codec.h"

/* Two clocks drift apart by no more than one part in this many. */
#define CLOCK_STABILITY 10000

int peer_link_fail_silent(struct peer_link *link, uint64_t silence_ns)
{
    return failure_set(link->failure, -ETIMEDOUT,
                       "%s has not answered for %s: the server is frozen or the network is down; "
                       "check both, or allow more time with --timeout",
                       link->settings->host, format_duration(silence_ns).text);
}

static int explain(struct peer_link *link, int error)
{
    const char *host = link->settings->host;

    switch (error) {
    case 0:
        return 0;
    case -ETIMEDOUT:
        return peer_link_fail_silent(link, link->settings->timeout_ns);
    case -ECONNRESET:
        return failure_set(link->failure, error,
                           "%s closed the connection: 'whylat serve' died or was stopped; see what "
                           "it printed, and start it again",
                           host);
    case -EPROTO:
    case -EBADMSG:
        return failure_set(
            link->failure, error,
            "%s sent a malformed message; run the same version of whylat on both hosts", host);
    case -EILSEQ:
        return failure_set(
            link->failure, error,
            "a message from %s was changed on its way; check the network between the "
            "hosts",
            host);
    case -ENOMEM:
    case -EPROTONOSUPPORT:
        return failure_check(link->failure, error, "use TLS 1.3 with a pre-shared key");
    default:
        return failure_set(link->failure, error, "lost the connection to %s: %s; check the network",
                           host, strerror(-error));
    }
}

static int greet(struct peer_link *link, uint64_t deadline_ns)
{
    const struct run_settings *settings = link->settings;
    char heard[CHANNEL_GREETING_BYTES + 1];
    enum greeting greeting = GREETING_FOREIGN;
    int error = channel_greet(&link->channel, deadline_ns);

    if (!error)
        error = channel_await_greeting(&link->channel, deadline_ns, &greeting, heard);
    if (error || greeting == GREETING_WHYLAT)
        return explain(link, error);
    if (greeting == GREETING_OLDER_VERSION)
        return failure_set(link->failure, -EPROTO,
                           "the whylat on %s is an older version, which does not encrypt the "
                           "connection; upgrade it",
                           settings->host);
    if (greeting == GREETING_NEWER_VERSION)
        return failure_set(
            link->failure, -EPROTO,
            "the whylat on %s is newer, with another version of the protocol; upgrade "
            "this one",
            settings->host);
    if (greeting == GREETING_PERFTEST)
        return failure_set(link->failure, -EPROTO,
                           "port %u of %s is perftest's (version %s); start that again and add "
                           "--perftest here, or start 'whylat serve' there",
                           settings->port, settings->host, heard);
    return failure_set(link->failure, -EPROTO,
                       "port %u of %s is not whylat's: it said \"%s\"; start 'whylat serve' there, "
                       "and give both ends another -p",
                       settings->port, settings->host, heard);
}

static int await_welcome(struct peer_link *link, uint64_t deadline_ns)
{
    struct reply welcome = {0};
    int received = 0;

    while (!received && clock_now_ns() < deadline_ns) {
        poll(&(struct pollfd){.fd = link->channel.fd, .events = POLLIN}, 1, 100);
        received = peer_link_receive(link, &welcome);
    }
    if (received <= 0)
        return received ? received : explain(link, -ETIMEDOUT);
    if (welcome.error)
        return failure_set(link->failure, -(int)welcome.error, "%s: %s", link->settings->host,
                           welcome.text);
    link->server_cpu = welcome.value <= CPU_MASK_LIMIT ? (int)welcome.value - 1 : RUN_ANY_CPU;
    uint64_t boot = htobe64(host_boot_hash(""));

    link->shares_cpus = link->on_this_host || (boot && welcome.address.length == sizeof(boot) &&
                                               !memcmp(welcome.address.bytes, &boot, sizeof(boot)));
    return 0;
}

/* A NULL token makes a guest. Returns -EKEYREJECTED without noting it as a failure. */
static int connect_with(struct peer_link *link, const char *token)
{
    const struct run_settings *settings = link->settings;
    struct channel *channel = &link->channel;
    struct tls_key key;

    if (token && explain(link, tls_key_of_token(token, &key)))
        return link->failure->error;
    uint64_t deadline_ns = clock_now_ns() + settings->timeout_ns;

    channel->fd =
        tcp_connect(settings->host, settings->port, deadline_ns, "whylat serve", link->failure);
    if (channel->fd < 0)
        return channel->fd;
    /* A guest cannot tell who answers, so it takes no events. */
    channel->events_limit = token ? EVENT_BLOCK_MAX_BYTES : 0;
    link->on_this_host = tcp_peer_is_local(channel->fd);
    if (greet(link, deadline_ns))
        return link->failure->error;
    int error = tls_open_client(channel->fd, token ? &key : NULL, &channel->tls)
                    ?: tls_handshake(channel->tls, deadline_ns);

    return error == -EKEYREJECTED ? error : explain(link, error) ?: await_welcome(link, deadline_ns);
}

int peer_link_open(struct peer_link *link, const struct run_settings *settings,
                   const struct feed *feed, struct failure *failure)
{
    *link = (struct peer_link){
        .channel.fd = -1,
        .settings = settings,
        .failure = failure,
        .decoder = event_decoder_new(),
        .events.feed = feed,
    };
    if (!link->decoder)
        return failure_check(failure, -ENOMEM, "read the server's events");
    int error = connect_with(link, settings->token);

    if (error != -EKEYREJECTED || failure->error)
        return error;
    log_warning("%s has another token; the run goes on without one, and gets latency alone",
                settings->host);
    link->token_is_wrong = true;
    channel_close(&link->channel);
    return connect_with(link, NULL);
}

int peer_link_open_trusted(struct peer_link *link, const struct run_settings *settings,
                           struct failure *failure)
{
    static const struct feed nowhere;

    *link = (struct peer_link){
        .channel.fd = -1, .settings = settings, .failure = failure, .events.feed = &nowhere};
    int error = connect_with(link, settings->token);

    return error == -EKEYREJECTED
               ? failure_set(failure, error, "%s has another token; give every server the same one",
                             settings->host)
               : error;
}

const char *peer_link_why_untraced(const struct peer_link *link, const struct reply *reply)
{
    if (link->token_is_wrong)
        return "the token is wrong, so the server gave latency alone; use the one that 'whylat "
               "serve' printed";
    if (reply->text[0])
        return reply->text;
    return tls_is_trusted(link->channel.tls) ? NULL : "no token was given";
}

void peer_link_close(struct peer_link *link)
{
    channel_close(&link->channel);
    event_decoder_free(link->decoder);
    link->decoder = NULL;
}

int peer_link_send(struct peer_link *link, const struct message *request)
{
    uint64_t deadline_ns = clock_now_ns() + link->settings->timeout_ns;
    int error = channel_send(&link->channel, request, deadline_ns);

    /* A server that has closed may have said why: let peer_link_receive find out. */
    return error == -ECONNRESET ? 0 : explain(link, error);
}

int peer_link_ping(struct peer_link *link)
{
    link->pinged_ns = clock_now_ns();
    link->pongs_owed++;
    return peer_link_send(link, &(struct message){MESSAGE_PING, .ping.client_ns = link->pinged_ns});
}

/* The server read its clock somewhere inside the round trip. */
static int take_pong(struct peer_link *link, const struct ping *pong)
{
    uint64_t now_ns = clock_now_ns();

    if (!link->pongs_owed || pong->client_ns > now_ns)
        return -EPROTO;
    link->pongs_owed--;
    uint64_t error_ns = (now_ns - pong->client_ns) / 2;
    uint64_t drift_ns = (now_ns - link->offset_time_ns) / CLOCK_STABILITY;
    struct event event = {.type = EVENT_CLOCK_OFFSET, .participant = PARTICIPANT_PEER};

    if (!link->sends_clock_offset ||
        (link->offset_time_ns && error_ns >= link->offset_error_ns + drift_ns))
        return 0;
    link->offset_error_ns = error_ns;
    link->offset_time_ns = now_ns;
    event.clock_offset =
        (struct clock_offset){(int64_t)(now_ns - error_ns) - (int64_t)pong->server_ns, error_ns};
    return sink_send(&link->events.feed->sink, &event);
}

int peer_link_receive(struct peer_link *link, struct reply *reply)
{
    const struct feed checked = peer_events_feed(&link->events);
    struct message message;
    int error = channel_receive(&link->channel, &message);

    if (error)
        return error == -EAGAIN ? 0 : explain(link, error);
    link->heard_ns = clock_now_ns();
    switch (message.type) {
    case MESSAGE_REPLY:
        *reply = message.reply;
        return 1;
    case MESSAGE_PONG:
        return explain(link, take_pong(link, &message.ping));
    case MESSAGE_EVENTS:
        error = !link->decoder ? -EBADMSG
                               : event_decoder_run(link->decoder, message.events.bytes,
                                                   message.events.size, &checked);
        return error == -EBADMSG ? explain(link, error)
                                 : failure_check(link->failure, error, "take the server's events");
    default:
        return explain(link, -EPROTO);
    }
}
