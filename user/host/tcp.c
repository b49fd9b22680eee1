#include "host/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)
#define BACKLOG 16

int tcp_wait(int fd, short events, uint64_t deadline_ns)
{
    struct pollfd wanted = {.fd = fd, .events = events};
    uint64_t now = clock_now_ns();
    struct timespec limit = clock_timespec(SATURATING_SUB(deadline_ns, now));
    int ready = ppoll(&wanted, 1, deadline_ns == TCP_NO_DEADLINE ? NULL : &limit, NULL);

    if (ready < 0)
        return -errno;
    return ready ? 0 : -ETIMEDOUT;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

static bool is_shortage(int error)
{
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

static int resolve(const char *host, uint16_t port, int flags, struct addrinfo **list,
                   struct failure *failure)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    size_t length = strlen(host);
    char bare[NI_MAXHOST];
    char service[8];

    if (length > 2 && host[0] == '[' && host[length - 1] == ']')
        snprintf(bare, sizeof(bare), "%.*s", (int)length - 2, host + 1);
    else
        snprintf(bare, sizeof(bare), "%s", host);
    snprintf(service, sizeof(service), "%u", port);
    int status = getaddrinfo(bare, service, &hints, list);
    if (!status)
        return 0;
    if (status == EAI_SYSTEM || status == EAI_MEMORY)
        return failure_check(failure, status == EAI_SYSTEM ? -errno : -ENOMEM, "resolve a name");
    return failure_set(
        failure, -EHOSTUNREACH,
        "cannot resolve '%s': %s; check the name, or give an address (the port goes in -p)", host,
        gai_strerror(status));
}

static int connect_to(const struct addrinfo *address, uint64_t deadline_ns)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0)
        return -errno;
    int error = connect(fd, address->ai_addr, address->ai_addrlen) ? -errno : 0;
    if (error == -EINPROGRESS) {
        int outcome = 0;

        error = tcp_wait(fd, POLLOUT, deadline_ns);
        if (!error)
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &outcome, &(socklen_t){sizeof(outcome)});
        if (outcome)
            error = -outcome;
    }
    if (error) {
        close(fd);
        return error;
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

int tcp_connect(const char *host, uint16_t port, uint64_t deadline_ns, const char *server,
                struct failure *failure)
{
    struct addrinfo *list = NULL;
    int result = resolve(host, port, 0, &list, failure);
    bool refused = false;

    if (result)
        return result;
    for (const struct addrinfo *address = list; address; address = address->ai_next) {
        uint64_t now = clock_now_ns();
        uint64_t left_ns = SATURATING_SUB(deadline_ns, now);

        /* An address that drops packets must leave time for the next. */
        result = connect_to(address, address->ai_next ? now + left_ns / 2 : deadline_ns);
        refused |= result == -ECONNREFUSED;
        if (result >= 0 || result == -EINTR)
            break;
    }
    freeaddrinfo(list);
    if (result >= 0)
        return result;
    if (refused && result != -EINTR)
        return failure_set(
            failure, -ECONNREFUSED,
            "%s refused the connection to port %u; start '%s' there, with the same -p", host, port,
            server);
    if (is_shortage(result))
        return failure_check(failure, result, "open a socket");
    return failure_set(
        failure, result,
        "cannot connect to %s port %u: %s; check the address, and that no firewall blocks "
        "that TCP port",
        host, port, strerror(-result));
}

static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0)
        return -errno;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, BACKLOG)) {
        int error = -errno;

        close(fd);
        return error;
    }
    return fd;
}

static const char *listen_fix(int error)
{
    switch (error) {
    case -EADDRINUSE:
        return "another server has it ('ss -ltnp' names it); choose another port with -p";
    case -EACCES:
        return "choose a port above 1023 with -p";
    default:
        return "give --listen one of this host's addresses ('ip address' lists them)";
    }
}

static int listen_on_host(const char *host, uint16_t port, struct failure *failure)
{
    struct addrinfo *list = NULL;
    int result = resolve(host, port, AI_PASSIVE, &list, failure);

    if (result)
        return result;
    for (const struct addrinfo *address = list; address; address = address->ai_next) {
        result = listen_on(address);
        if (result >= 0 || result == -EADDRINUSE)
            break;
    }
    freeaddrinfo(list);
    if (is_shortage(result))
        return failure_check(failure, result, "open a socket");
    if (result < 0)
        return failure_set(failure, result, "cannot listen on port %u of %s: %s; %s", port,
                           strcmp(host, "::") == 0 ? "this host" : host, strerror(-result),
                           listen_fix(result));
    return result;
}

int tcp_listen(const char *address, uint16_t port, struct failure *failure)
{
    int result = listen_on_host(address ? address : "::", port, failure);

    if (address || result != -EAFNOSUPPORT)
        return result;
    *failure = (struct failure){0};
    return listen_on_host("0.0.0.0", port, failure);
}

int tcp_accept(int listener, uint64_t deadline_ns)
{
    for (;;) {
        int error = tcp_wait(listener, POLLIN, deadline_ns);

        if (error)
            return error;
        int fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);
        if (fd >= 0) {
            set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
            return fd;
        }
        if (errno != EAGAIN && errno != ECONNABORTED && errno != EPROTO)
            return -errno;
    }
}

/* What to do after a send or a receive has failed: 0 to try again. */
static int recover(int fd, short events, uint64_t deadline_ns)
{
    if (errno == EPIPE)
        return -ECONNRESET;
    if (errno != EAGAIN && errno != EINTR)
        return -errno;
    int error = tcp_wait(fd, events, deadline_ns);
    return error == -EINTR ? 0 : error;
}

int tcp_send(int fd, const void *bytes, size_t length, uint64_t deadline_ns)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent =
            send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        int error = sent < 0 ? recover(fd, POLLOUT, deadline_ns) : 0;

        if (error)
            return error;
        done += MAX(sent, 0);
    }
    return 0;
}

int tcp_receive(int fd, void *bytes, size_t length, uint64_t deadline_ns)
{
    for (size_t done = 0; done < length;) {
        ssize_t received = recv(fd, (char *)bytes + done, length - done, MSG_DONTWAIT);
        int error = received < 0 ? recover(fd, POLLIN, deadline_ns) : 0;

        if (error || received == 0)
            return error ? error : -ECONNRESET;
        done += MAX(received, 0);
    }
    return 0;
}

static void unmap_ipv4(struct sockaddr_storage *address)
{
    struct sockaddr_in6 six;

    memcpy(&six, address, sizeof(six));
    if (address->ss_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&six.sin6_addr))
        return;
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = six.sin6_port};

    memcpy(&four.sin_addr, &six.sin6_addr.s6_addr[12], sizeof(four.sin_addr));
    memset(address, 0, sizeof(*address));
    memcpy(address, &four, sizeof(four));
}

int tcp_addresses(int fd, struct sockaddr_storage *local, struct sockaddr_storage *peer)
{
    if (local) {
        if (getsockname(fd, (struct sockaddr *)local, &(socklen_t){sizeof(*local)}))
            return -errno;
        unmap_ipv4(local);
    }
    if (peer) {
        if (getpeername(fd, (struct sockaddr *)peer, &(socklen_t){sizeof(*peer)}))
            return -errno;
        unmap_ipv4(peer);
    }
    return 0;
}

struct tcp_name tcp_name_of(const struct sockaddr_storage *address)
{
    struct sockaddr_storage plain = *address;
    struct tcp_name name;

    unmap_ipv4(&plain);
    if (getnameinfo((struct sockaddr *)&plain, sizeof(plain), name.text, sizeof(name.text), NULL, 0,
                    NI_NUMERICHOST))
        name = (struct tcp_name){"an unknown address"};
    return name;
}

struct tcp_name tcp_peer_name(int fd)
{
    struct sockaddr_storage peer = {0};

    tcp_addresses(fd, NULL, &peer);
    return tcp_name_of(&peer);
}

bool tcp_peer_is_local(int fd)
{
    struct sockaddr_storage local = {0};
    struct tcp_name peer = tcp_peer_name(fd);

    return !tcp_addresses(fd, &local, NULL) &&
           (text_equal(peer.text, tcp_name_of(&local).text) || text_starts_with(peer.text, "127."));
}

uint16_t tcp_port_of(const struct sockaddr_storage *address)
{
    struct sockaddr_in start; /* both families keep the port here */

    memcpy(&start, address, sizeof(start));
    return ntohs(start.sin_port);
}
