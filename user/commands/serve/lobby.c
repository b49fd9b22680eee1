#include "commands/serve/lobby.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "host/tcp.h"

/* A listener that cannot accept, for want of descriptors, stays readable. */
#define ACCEPT_RETRY_NS (100 * NS_PER_MS)

void lobby_open(struct lobby *lobby, int listener, uint64_t timeout_ns)
{
    *lobby = (struct lobby){.listener = listener, .timeout_ns = timeout_ns};
    for (int i = 0; i < LOBBY_PLACES; i++)
        lobby->places[i].fd = -1;
}

static void vacate(struct lobby *lobby, int place)
{
    if (lobby->places[place].fd >= 0)
        close(lobby->places[place].fd);
    lobby->places[place].fd = -1;
    lobby->places[place].deadline_ns = 0;
}

void lobby_close(struct lobby *lobby)
{
    for (int i = 0; i < LOBBY_PLACES; i++)
        vacate(lobby, i);
    close(lobby->listener);
}

uint64_t lobby_prepare_poll(const struct lobby *lobby, struct pollfd fds[LOBBY_POLL_FDS])
{
    uint64_t until_ns = UINT64_MAX;

    for (int i = 0; i < LOBBY_PLACES; i++) {
        fds[i] = (struct pollfd){.fd = lobby->places[i].fd, .events = POLLIN};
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
    int oldest = 0;

    if (fd < 0) {
        if (fd != -ETIMEDOUT)
            clock_sleep_ns(ACCEPT_RETRY_NS);
        return;
    }
    for (int i = 1; i < LOBBY_PLACES; i++)
        if (lobby->places[i].deadline_ns < lobby->places[oldest].deadline_ns)
            oldest = i;
    vacate(lobby, oldest);
    wake_after_bytes(fd, CHANNEL_GREETING_BYTES);
    lobby->places[oldest].fd = fd;
    lobby->places[oldest].deadline_ns = clock_now_ns() + lobby->timeout_ns;
}

static bool exchange_greetings(int fd)
{
    struct channel channel = {.fd = fd};
    struct tcp_name name = tcp_peer_name(fd);
    char heard[CHANNEL_GREETING_BYTES + 1];
    enum greeting greeting = GREETING_FOREIGN;

    if (channel_await_greeting(&channel, 0, &greeting, heard)) {
        log_info("%s: dropped, for it sent no greeting", name.text);
        return false;
    }
    if (greeting == GREETING_PERFTEST)
        log_info("%s: dropped a perftest client; 'whylat serve --perftest' serves one", name.text);
    else if (greeting == GREETING_FOREIGN)
        log_info("%s: dropped, for it is no whylat client", name.text);
    else if (greeting == GREETING_OTHER_VERSION)
        log_info("%s: dropped, for it speaks another version of the protocol", name.text);
    wake_after_bytes(fd, 1);
    bool answers = greeting == GREETING_WHYLAT || greeting == GREETING_OTHER_VERSION;

    return answers && !channel_greet(&channel, 0) && greeting == GREETING_WHYLAT;
}

int lobby_next_client(struct lobby *lobby, const struct pollfd fds[LOBBY_POLL_FDS])
{
    uint64_t now_ns = clock_now_ns();

    for (int i = 0; i < LOBBY_PLACES; i++) {
        int fd = lobby->places[i].fd;

        if (fd < 0 || (!fds[i].revents && now_ns < lobby->places[i].deadline_ns))
            continue;
        bool is_client = exchange_greetings(fd);

        if (is_client)
            lobby->places[i].fd = -1;
        vacate(lobby, i);
        if (is_client)
            return fd;
    }
    if (fds[LOBBY_PLACES].revents)
        admit(lobby);
    return -1;
}
