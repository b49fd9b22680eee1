/* One long NET_RX softirq: a broadcast to `size` sockets, in a network namespace of our own. */
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "inject.h"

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
    int udp = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
    must(setsockopt(udp, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
    /* The smallest buffer soon fills, and from then on every broadcast costs the same. */
    must(setsockopt(udp, SOL_SOCKET, SO_RCVBUF, &on, sizeof(on)), "SO_RCVBUF");
    must(setsockopt(udp, SOL_SOCKET, SO_BROADCAST, &on, sizeof(on)), "SO_BROADCAST");
    struct sockaddr_in address = address_of(INADDR_ANY, port);
    must(bind(udp, (struct sockaddr *)&address, sizeof(address)), "bind");
    return udp;
}

static void steer_loopback_to(uint64_t cpu)
{
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "private mounts");
    must(mount("sysfs", "/sys", "sysfs", 0, NULL), "mount /sys");
    char mask[32];
    snprintf(mask, sizeof(mask), "%llx", 1ULL << cpu);
    write_text("/sys/class/net/lo/queues/rx-0/rps_cpus", mask);
}

static void prepare_softirq(const struct settings *settings)
{
    struct rlimit files;
    must(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
    files.rlim_cur = files.rlim_max;
    must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");

    must(unshare(CLONE_NEWNET | CLONE_NEWNS), "unshare");
    sentinel = bound_socket(SENTINEL_PORT);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    must(ioctl(sentinel, SIOCSIFFLAGS, &loopback), "bring up lo");
    if (settings->victim_cpu != settings->cpu)
        steer_loopback_to(settings->victim_cpu);
    for (uint64_t i = 0; i < settings->size; i++)
        bound_socket(CROWD_PORT);
}

static void send_byte(uint32_t host, uint16_t port)
{
    struct sockaddr_in address = address_of(host, port);
    must(sendto(sentinel, "", 1, 0, (struct sockaddr *)&address, sizeof(address)), "sendto");
}

/* A second datagram queues behind the broadcast, so its arrival marks the end. */
static struct window broadcast(const struct settings *settings, uint64_t instant_ns)
{
    (void)settings;
    uint64_t start_ns = sleep_until(instant_ns);
    send_byte(LOOPBACK_BROADCAST, CROWD_PORT);
    send_byte(INADDR_LOOPBACK, SENTINEL_PORT);
    char byte;
    while (recv(sentinel, &byte, 1, MSG_DONTWAIT) < 0)
        ;
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_softirq = {"softirq", prepare_softirq, broadcast};
