#include "loop/engines/perftest/perftest_link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "host/tcp.h"
#include "loop/engines/perftest/perftest.h"

const char *perftest_program(enum operation operation)
{
    static const char *const programs[OPERATION_COUNT] = {"ib_write_lat", "ib_send_lat",
                                                          "ib_read_lat", "ib_atomic_lat"};

    return programs[operation];
}

/* IPv4 first: perftest's rdma_cm knows no other unless it is told to. Returns an EAI_ code. */
static int resolve(const char *host, struct sockaddr_storage *address)
{
    struct addrinfo *list = NULL;
    int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);

    if (status || !list)
        return status ? status : EAI_NONAME;
    const struct addrinfo *chosen = list;
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
        if (chosen->ai_family != AF_INET && entry->ai_family == AF_INET)
            chosen = entry;
    }
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(list);
    return 0;
}

static int resolve_server(struct perftest_link *link)
{
    const char *host = link->run->host ? link->run->host : "0.0.0.0";
    struct sockaddr_storage address = {0};
    int status = resolve(host, &address);

    if (status)
        return failure_set(&link->engine->failure, -EHOSTUNREACH,
                           "cannot resolve '%s': %s; give the server's address on the RDMA network",
                           host, gai_strerror(status));
    rdma_ip_of((struct sockaddr *)&address, &link->server_ip);
    return 0;
}

/* Connecting a UDP socket asks the kernel for the route, and sends nothing. */
const struct in6_addr *perftest_local_ip(const struct run_settings *run, struct in6_addr *ip)
{
    struct sockaddr_storage address = {0};

    if (!run->host || resolve(run->host, &address))
        return NULL;
    int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return NULL;
    bool routed = !connect(fd, (struct sockaddr *)&address, sizeof(address)) &&
                  !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});

    close(fd);
    return routed ? rdma_ip_of((struct sockaddr *)&address, ip) : NULL;
}

static int open_cm(struct perftest_link *link, const struct verbs_settings *data)
{
    struct verbs_endpoint *endpoint = &link->control.endpoint;
    struct verbs_settings *settings = &endpoint->settings;

    verbs_end_init(&link->control, link->engine, link->run, false);
    endpoint->operation = OPERATION_SEND;
    endpoint->message_limit = PERFTEST_KEYS_MAX_BYTES;
    *settings = verbs_settings_default();
    settings->device = data->device;
    settings->port = data->port;
    settings->mtu_bytes = data->mtu_bytes;
    settings->parameters[VERBS_EVENTS] = 1;
    int error = resolve_server(link);
    if (error || !link->run->listens)
        return error;
    return verbs_cm_listen(&link->control.cm, &link->server_ip, link->run->port);
}

int perftest_link_open(struct perftest_link *link, const struct verbs_end *data)
{
    const struct run_settings *run = data->run;

    *link = (struct perftest_link){.run = run,
                                   .engine = data->endpoint.engine,
                                   .uses_cm = verbs_end_uses_cm(data),
                                   .listener = -1,
                                   .fd = -1};
    if (link->uses_cm)
        return open_cm(link, &data->endpoint.settings);
    if (!run->listens)
        return 0;
    link->listener = tcp_listen(run->host, run->port, &link->engine->failure);
    return MIN(link->listener, 0);
}

/* The client of a read or an atomic is silent for as long as it runs; its host still answers. */
static void keep_alive(int fd, uint64_t timeout_ns)
{
    const int options[][3] = {
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, (int)CLAMP(timeout_ns / NS_PER_SECOND, 1, INT16_MAX)},
        {IPPROTO_TCP, TCP_KEEPINTVL, 1},
        {IPPROTO_TCP, TCP_KEEPCNT, 3},
    };

    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

int perftest_link_connect(struct perftest_link *link)
{
    const struct run_settings *run = link->run;
    uint64_t deadline_ns = run->listens ? TCP_NO_DEADLINE : clock_now_ns() + run->timeout_ns;

    if (link->uses_cm)
        return run->listens ? verbs_cm_accept(&link->control.cm, 0, deadline_ns, run->timeout_ns)
                            : verbs_cm_connect(&link->control.cm, &link->server_ip, run->port, 0,
                                               deadline_ns);
    if (!run->listens) {
        link->fd = tcp_connect(run->host, run->port, deadline_ns, perftest_program(run->operation),
                               &link->engine->failure);
        return MIN(link->fd, 0);
    }
    link->fd = tcp_accept(link->listener, deadline_ns);
    if (link->fd < 0)
        return failure_set(&link->engine->failure, link->fd, "cannot accept a client: %s",
                           strerror(-link->fd));
    close(link->listener);
    link->listener = -1;
    if (verbs_is_one_sided(run->operation))
        keep_alive(link->fd, run->timeout_ns);
    return 0;
}

static int plain_error(int error)
{
    if (error == -EMSGSIZE)
        return -EPROTO;
    return !error || error == -ETIMEDOUT ? error : -ECONNRESET;
}

int perftest_link_send(struct perftest_link *link, const void *bytes, size_t length)
{
    uint64_t deadline_ns = clock_now_ns() + link->run->timeout_ns;
    struct verbs_traffic *traffic = &link->control.traffic;

    if (!link->uses_cm)
        return plain_error(tcp_send(link->fd, bytes, length, deadline_ns));
    int error = verbs_traffic_begin(traffic, NULL, length);
    if (error)
        return plain_error(error);
    memcpy(link->control.endpoint.source.bytes, bytes, length);
    return plain_error(verbs_traffic_post_and_wait(traffic, deadline_ns));
}

int perftest_link_receive(struct perftest_link *link, void *bytes, size_t length)
{
    uint64_t deadline_ns = clock_now_ns() + link->run->timeout_ns;
    struct verbs_traffic *traffic = &link->control.traffic;

    if (!link->uses_cm)
        return plain_error(tcp_receive(link->fd, bytes, length, deadline_ns));
    int result = verbs_traffic_begin(traffic, NULL, length);
    while (!result) {
        bool has_ended = verbs_cm_has_ended(&link->control.cm);

        result = verbs_traffic_poll(traffic);
        if (!result && (has_ended || clock_now_ns() > deadline_ns))
            return has_ended ? -ECONNRESET : -ETIMEDOUT;
    }
    if (result < 0)
        return plain_error(result);
    memcpy(bytes, link->control.endpoint.target.bytes, length);
    return 0;
}

bool perftest_link_has_news(struct perftest_link *link, int wait_ms)
{
    struct pollfd sources[2] = {{link->fd, POLLIN, 0}, {-1, POLLIN, 0}};

    if (link->uses_cm) {
        sources[0].fd = link->control.endpoint.channel->fd;
        sources[1].fd = link->control.cm.channel->fd;
    }
    return poll(sources, ARRAY_SIZE(sources), wait_ms) > 0;
}

void perftest_link_close(struct perftest_link *link)
{
    if (!link->run)
        return;
    if (link->uses_cm)
        verbs_cm_close(&link->control.cm);
    if (link->fd >= 0)
        close(link->fd);
    if (link->listener >= 0)
        close(link->listener);
}
