/* One long NET_RX softirq: a broadcast to `size` sockets, in a network namespace of our own. */
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "commands/doctor/self_test/inject.h"

#define LOOPBACK_BROADCAST 0x7fffffff
#define CROWD_PORT 1
#define SENTINEL_PORT 2

static int sentinel;

static struct sockaddr_in address_of(uint32_t host, uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(host)};
}

static int bound_socket(uint16_t port)
{
    int on = 1;
    int udp = inject_must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    inject_must(setsockopt(udp, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
    /* The smallest buffer soon fills, and from then on every broadcast costs the same. */
    inject_must(setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &on, sizeof(on)), "SO_RCVBUF");
    inject_must(setsockopt(udp, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on)), "SO_BROADCAST");
    struct sockaddr_in address = address_of(INADDR_ANY, port);
    inject_must(bind(udp, (struct sockaddr *)&address, sizeof(address)), "bind");
    return udp;
}

static void prepare_softirq(const struct injection *injection)
{
    inject_allow_many_files();
    inject_must(unshare(CLONE_NEWNET), "unshare");
    sentinel = bound_socket(SENTINEL_PORT);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    inject_must(ioctl(sentinel, SIOCSIFFLAGS, &loopback), "bring up lo");
    for (uint64_t i = 0; i < injection->size; i++)
        bound_socket(CROWD_PORT);
}

static void send_byte(uint32_t host, uint16_t port)
{
    struct sockaddr_in address = address_of(host, port);
    inject_must(sendto(sentinel, "", 1, 0, (struct sockaddr *)&address, sizeof(address)), "sendto");
}

/* A second datagram queues behind the broadcast, so its arrival marks the end. */
static struct window broadcast(const struct injection *injection, uint64_t instant_ns)
{
    (void)injection;
    uint64_t start_ns = inject_sleep_until(instant_ns);
    send_byte(LOOPBACK_BROADCAST, CROWD_PORT);
    send_byte(INADDR_LOOPBACK, SENTINEL_PORT);
    char byte;
    while (recv(sentinel, &byte, 1, MSG_DONTWAIT) < 0)
        ;
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_softirq = {"softirq", prepare_softirq, broadcast};
