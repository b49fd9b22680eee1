/* A message and its echo on a TCP connection of their own. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/tcp.h"
#include "loop/engines/sockets/socket_end.h"

struct tcp_end {
    struct socket_end socket;
    uint64_t received; /* of the message that is coming */
    uint64_t flooded;
    uint32_t retransmissions;
};

static int open_end(struct engine *engine, const struct engine_options *options)
{
    int error = socket_end_open(engine, options, SOCK_STREAM, sizeof(struct tcp_end));
    const struct socket_end *end = engine->state;

    if (!error && end->role == ROLE_RESPONDER && listen(end->fd, 1))
        return socket_end_fail(engine, "listen");
    return error;
}

/* Anybody can reach the port, and only the client's host is let in. */
static int accept_peer(struct engine *engine)
{
    struct socket_end *end = engine->state;
    uint64_t deadline_ns = clock_now_ns() + end->timeout_ns;

    while (!(errno = -tcp_wait(end->fd, POLLIN, deadline_ns))) {
        int fd = accept4(end->fd, NULL, NULL, SOCK_CLOEXEC);

        if (fd < 0)
            break;
        bool is_peer = strcmp(tcp_peer_name(fd).text, tcp_name_of(&end->peer).text) == 0;

        close(is_peer ? end->fd : fd);
        if (is_peer) {
            end->fd = fd;
            return socket_end_prepare(engine);
        }
    }
    return socket_end_fail(engine, "accept the client");
}

static int connect_end(struct engine *engine, const struct engine_address *peer)
{
    const struct socket_end *end = engine->state;
    int error = socket_end_meet(engine, peer);

    error = error ?: end->role == ROLE_RESPONDER ? accept_peer(engine) : socket_end_prepare(engine);
    if (!error && end->role == ROLE_INITIATOR &&
        connect(end->fd, (const struct sockaddr *)&end->peer, sizeof(end->peer))) {
        errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
        return socket_end_fail(engine, "connect");
    }
    if (!error && setsockopt(end->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        return socket_end_fail(engine, "set TCP_NODELAY");
    return error;
}

static int begin(struct engine *engine, uint64_t message_bytes, UNUSED uint64_t *exact_count)
{
    ((struct socket_end *)engine->state)->message_bytes = message_bytes;
    return 0;
}

static int post(struct engine *engine)
{
    const struct socket_end *end = engine->state;

    for (uint64_t left = end->message_bytes; left;) {
        ssize_t sent = send(end->fd, end->buffer, MIN(left, end->buffer_bytes), MSG_NOSIGNAL);

        if (sent < 0 && errno != EINTR)
            return errno == EAGAIN ? -ETIME : socket_end_fail(engine, "send");
        left -= (uint64_t)MAX(sent, 0);
    }
    return 0;
}

static int poll_end(struct engine *engine)
{
    struct tcp_end *end = engine->state;
    long got = 0;

    /* Each part is a sign of life, so a long message does not count as a silence. */
    while ((got = socket_end_receive(engine, end->socket.message_bytes - end->received)) > 0) {
        end->received += (uint64_t)got;
        if (end->received == end->socket.message_bytes) {
            end->received = 0;
            return 1;
        }
    }
    return (int)got;
}

static struct engine_trouble take_trouble(struct engine *engine)
{
    struct tcp_end *end = engine->state;
    struct tcp_info info = {.tcpi_total_retrans = end->retransmissions};
    uint32_t before = end->retransmissions;

    getsockopt(end->socket.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    end->retransmissions = info.tcpi_total_retrans;
    return (struct engine_trouble){end->retransmissions - before, COUNTER_RETRY};
}

static int flood(struct engine *engine, uint64_t *delivered_bytes)
{
    struct tcp_end *end = engine->state;
    const struct socket_end *socket = &end->socket;
    int unacknowledged = 0;

    if (socket->role == ROLE_RESPONDER) {
        long got = socket_end_receive(engine, socket->buffer_bytes);

        return (int)MIN(got, 0);
    }
    poll(&(struct pollfd){.fd = socket->fd, .events = POLLOUT}, 1, ENGINE_MAX_SLEEP_MS);
    ssize_t sent =
        send(socket->fd, socket->buffer, socket->buffer_bytes, MSG_NOSIGNAL | MSG_DONTWAIT);

    if ((sent < 0 && errno != EAGAIN) || ioctl(socket->fd, SIOCOUTQ, &unacknowledged))
        return socket_end_fail(engine, "send");
    end->flooded += (uint64_t)MAX(sent, 0);
    *delivered_bytes = SATURATING_SUB(end->flooded, (uint64_t)unacknowledged);
    return 0;
}

static const struct engine_ops ops = {
    .open = open_end,
    .connect = connect_end,
    .begin = begin,
    .post = post,
    .poll = poll_end,
    .take_trouble = take_trouble,
    .flood = flood,
    .close = socket_end_close,
};

const struct engine_type engine_tcp = {
    .name = "tcp",
    .doc = "a message and its echo",
    .flags = ENGINE_HAS_SIZES,
    .ops = &ops,
    .options = &socket_option_set,
    .choose_load = socket_end_choose_load,
};
