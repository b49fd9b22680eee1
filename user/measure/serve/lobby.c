#include "measure/serve/lobby.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

/* A listener that cannot accept, for want of descriptors, stays readable. */
#define ACCEPT_RETRY_NS (100 * NS_PER_MS)

static const struct lobby_place free_place = {.channel.fd = -1};

void lobby_open(struct lobby *lobby, int listener, const struct tls_key *key, uint64_t timeout_ns)
{
    *lobby = (struct lobby){.listener = listener, .timeout_ns = timeout_ns, .key = key};
    for (int i = 0; i < LOBBY_PLACES; i++)
        lobby->places[i] = free_place;
}

static void vacate(struct lobby_place *place)
{
    channel_close(&place->channel);
    *place = free_place;
}

void lobby_close(struct lobby *lobby)
{
    for (int i = 0; i < LOBBY_PLACES; i++)
        vacate(&lobby->places[i]);
    close(lobby->listener);
}

uint64_t lobby_prepare_poll(const struct lobby *lobby, struct pollfd fds[LOBBY_POLL_FDS])
{
    uint64_t until_ns = UINT64_MAX;

    for (int i = 0; i < LOBBY_PLACES; i++) {
        fds[i] = (struct pollfd){.fd = lobby->places[i].channel.fd, .events = POLLIN};
        if (fds[i].fd >= 0)
            until_ns = MIN(until_ns, lobby->places[i].deadline_ns);
    }
    fds[LOBBY_PLACES] = (struct pollfd){.fd = lobby->listener, .events = POLLIN};
    return until_ns;
}

static void wake_after_bytes(int fd, int count)
{
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &count, sizeof(count));
}

/* With no place free, the longest wait ends. */
static void admit(struct lobby *lobby)
{
    int fd = tcp_accept(lobby->listener, 0);
    struct lobby_place *oldest = lobby->places;

    if (fd < 0) {
        if (fd != -ETIMEDOUT)
            clock_sleep_ns(ACCEPT_RETRY_NS);
        return;
    }
    for (int i = 1; i < LOBBY_PLACES; i++)
        if (lobby->places[i].deadline_ns < oldest->deadline_ns)
            oldest = &lobby->places[i];
    vacate(oldest);
    wake_after_bytes(fd, CHANNEL_GREETING_BYTES);
    *oldest = (struct lobby_place){.channel.fd = fd,
                                   .name = tcp_peer_name(fd),
                                   .deadline_ns = clock_now_ns() + lobby->timeout_ns};
}

static void drop(struct lobby_place *place, const char *reason)
{
    log_info("%s: dropped: %s", place->name.text, reason);
    vacate(place);
}

static void exchange_greetings(const struct lobby *lobby, struct lobby_place *place)
{
    static const char *const refusals[] = {
        [GREETING_OLDER_VERSION] = "its whylat is older, and does not encrypt; upgrade it",
        [GREETING_NEWER_VERSION] = "it speaks another version of the protocol; upgrade this whylat",
        [GREETING_PERFTEST] = "it is a perftest client; 'whylat serve --perftest' serves one",
        [GREETING_FOREIGN] = "it is no whylat client",
    };
    struct channel *channel = &place->channel;
    char heard[CHANNEL_GREETING_BYTES + 1];
    enum greeting greeting = GREETING_FOREIGN;

    if (channel_await_greeting(channel, 0, &greeting, heard)) {
        drop(place, "it sent no greeting");
        return;
    }
    wake_after_bytes(channel->fd, 1);
    /* Another version is answered too, so that it can tell its user why. */
    bool is_whylat = greeting != GREETING_PERFTEST && greeting != GREETING_FOREIGN;
    int error = is_whylat ? channel_greet(channel, 0) : 0;

    if (!error && greeting == GREETING_WHYLAT)
        error = tls_open_server(channel->fd, lobby->key, &channel->tls);
    if (!channel->tls)
        drop(place, refusals[greeting] ?: strerror(-error));
}

/* The server's part is a few hundred bytes, so it never has to wait for room to send. */
static bool shake_hands(struct lobby_place *place)
{
    int error = tls_handshake(place->channel.tls, 0);

    if (error == -EKEYREJECTED)
        drop(place, "its token is wrong");
    else if (error && (error != -ETIMEDOUT || clock_now_ns() >= place->deadline_ns))
        drop(place, "it did not finish the TLS handshake");
    return !error;
}

bool lobby_next_client(struct lobby *lobby, const struct pollfd fds[LOBBY_POLL_FDS],
                       struct channel *client)
{
    uint64_t now_ns = clock_now_ns();

    for (int i = 0; i < LOBBY_PLACES; i++) {
        struct lobby_place *place = &lobby->places[i];

        if (place->channel.fd < 0 || (!fds[i].revents && now_ns < place->deadline_ns))
            continue;
        if (!place->channel.tls) {
            exchange_greetings(lobby, place);
        } else if (shake_hands(place)) {
            *client = place->channel;
            *place = free_place;
            return true;
        }
    }
    if (fds[LOBBY_PLACES].revents)
        admit(lobby);
    return false;
}
