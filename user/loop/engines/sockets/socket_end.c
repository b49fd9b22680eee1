#include "loop/engines/sockets/socket_end.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"

/* A longer message is sent and received in parts, all from this one buffer. */
#define MOST_BUFFER_BYTES (8U << 20)

/* An address is the port, in network order, and whether the end polls. */
enum {
    ADDRESS_POLLS = sizeof(in_port_t),
    ADDRESS_BYTES
};

static const struct engine_option flags[] = {
    {"busy-poll", 0, ENGINE_OPTION_SWITCH, 0, .doc = "Poll the socket instead of sleeping in recv"},
    {0},
};

static void set_defaults(void *settings)
{
    memset(settings, 0, sizeof(int));
}

const struct engine_option_set socket_option_set = {"TCP and UDP:", flags, set_defaults};

static in_port_t *port_in(struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET6 ? &((struct sockaddr_in6 *)address)->sin6_port
                                          : &((struct sockaddr_in *)address)->sin_port;
}

/* Without a control connection, both ends are on this host. */
static struct sockaddr_storage host_of(struct sockaddr_storage address)
{
    if (address.ss_family == AF_UNSPEC)
        *(struct sockaddr_in *)&address =
            (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    *port_in(&address) = 0;
    return address;
}

int socket_end_fail(struct engine *engine, const char *doing)
{
    const struct socket_end *end = engine->state;
    int error = errno;

    return failure_set(&engine->failure, -error,
                       "cannot %s over %s: %s; check that the peer runs, and that no firewall "
                       "closes the ephemeral ports",
                       doing, end->protocol, strerror(error));
}

static bool is_asked_to_poll(const struct engine_options *options)
{
    const struct engine_settings *settings = &options->settings->engine_settings;
    int polls = 0;

    if (options->initiator)
        return options->initiator->bytes[ADDRESS_POLLS];
    if (settings->owner == &socket_option_set)
        memcpy(&polls, settings->bytes, sizeof(polls));
    return polls;
}

int socket_end_open(struct engine *engine, const struct engine_options *options, int type,
                    size_t state_bytes)
{
    struct socket_end *end = engine->state = calloc(1, state_bytes);
    struct sockaddr_storage own = host_of(options->local_address);

    if (!end)
        return failure_set(&engine->failure, -ENOMEM, "out of memory");
    *end =
        (struct socket_end){options->settings->engine->name,
                            host_of(options->peer_address),
                            .buffer_bytes = MIN(options->settings->last_bytes, MOST_BUFFER_BYTES),
                            .timeout_ns = options->settings->timeout_ns,
                            .role = options->role,
                            .fd = socket(own.ss_family, type | SOCK_CLOEXEC, 0),
                            .polls = is_asked_to_poll(options)};
    if (end->fd < 0 || bind(end->fd, (const struct sockaddr *)&own, sizeof(own)) ||
        getsockname(end->fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}))
        return socket_end_fail(engine, "open a port");
    end->buffer = calloc(1, end->buffer_bytes);
    if (!end->buffer)
        return failure_set(&engine->failure, -ENOMEM, "out of memory");
    explicit_bzero(end->buffer, end->buffer_bytes); /* takes its page faults */
    memcpy(engine->address.bytes, port_in(&own), sizeof(in_port_t));
    engine->address.bytes[ADDRESS_POLLS] = end->polls;
    engine->address.length = ADDRESS_BYTES;
    engine->info.shape = SHAPE_PING_PONG;
    engine->info.flags = SERIES_SOCKETS | (end->polls ? 0 : SERIES_SLEEPS);
    snprintf(engine->info.summary, sizeof(engine->info.summary), "%s  %s", end->protocol,
             end->polls ? "busy-polling" : "blocking");
    return 0;
}

int socket_end_meet(struct engine *engine, const struct engine_address *peer)
{
    struct socket_end *end = engine->state;

    if (peer->length != ADDRESS_BYTES)
        return failure_set(&engine->failure, -EPROTO, "the peer sent a malformed socket address");
    memcpy(port_in(&end->peer), peer->bytes, sizeof(in_port_t));
    return 0;
}

static int set_timeout(int fd, int option, uint64_t ns)
{
    const struct timeval time = {(time_t)(ns / NS_PER_SECOND),
                                 (suseconds_t)(ns % NS_PER_SECOND / NS_PER_US)};

    return setsockopt(fd, SOL_SOCKET, option, &time, sizeof(time));
}

int socket_end_prepare(struct engine *engine)
{
    const struct socket_end *end = engine->state;

    return set_timeout(end->fd, SO_RCVTIMEO, ENGINE_MAX_SLEEP_MS * NS_PER_MS) ||
                   set_timeout(end->fd, SO_SNDTIMEO, MAX(end->timeout_ns, NS_PER_MS))
               ? socket_end_fail(engine, "set timeouts")
               : 0;
}

long socket_end_receive(struct engine *engine, uint64_t bytes)
{
    const struct socket_end *end = engine->state;
    ssize_t got =
        recv(end->fd, end->buffer, MIN(bytes, end->buffer_bytes), end->polls ? MSG_DONTWAIT : 0);

    if (got > 0)
        return got;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    errno = got ? errno : ECONNRESET;
    return socket_end_fail(engine, "receive");
}

void socket_end_choose_load(struct run_settings *settings)
{
    settings->engine = &engine_tcp;
    settings->engine_settings.owner = NULL;
}

void socket_end_close(struct engine *engine)
{
    struct socket_end *end = engine->state;

    if (!end)
        return;
    if (end->fd >= 0)
        close(end->fd);
    free(end->buffer);
    free(end);
}
