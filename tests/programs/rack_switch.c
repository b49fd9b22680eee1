/*
 * A rack of network namespaces around one switch:  rack_switch HOSTS [A,B,DELAY_US,LOSS_PERCENT...]
 * Host N has the address 192.0.2.N. A rule acts on UDP between A and B, or with B 0 on all of A's.
 * It prints the path of each host's namespace, and then "ready".
 */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define MOST_HOSTS 64
#define MOST_HELD 256
#define PACKET_BYTES 1600
#define PRIORITY 60

struct rule {
    long delay_us;
    long loss_percent;
    long count;
};

struct packet {
    uint64_t due_ns; /* 0 for a free place */
    ssize_t size;
    int to;
    _Alignas(struct iphdr) char bytes[PACKET_BYTES];
};

static struct rule rules[MOST_HOSTS + 1][MOST_HOSTS + 1];
static struct pollfd ports[MOST_HOSTS + 1];
static struct packet held[MOST_HELD];
static int host_count;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool add_host(int host)
{
    struct ifreq request = {.ifr_name = "rack0", .ifr_flags = IFF_TUN | IFF_NO_PI};
    char command[128];

    if (unshare(CLONE_NEWNET))
        return false;
    ports[host] = (struct pollfd){open("/dev/net/tun", O_RDWR | O_CLOEXEC), POLLIN, 0};
    printf("/proc/%d/fd/%d\n", getpid(), open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
    snprintf(command, sizeof(command),
             "ip link set lo up && ip address add 192.0.2.%d/24 dev rack0 && ip link set rack0 up",
             host);
    return !ioctl(ports[host].fd, TUNSETIFF, &request) && !system(command); // NOLINT(cert-env33-c)
}

static void add_rule(char *text)
{
    long a = strtol(text, &text, 10) % (MOST_HOSTS + 1);
    long b = strtol(text + 1, &text, 10);
    long delay_us = strtol(text + 1, &text, 10);
    const struct rule rule = {delay_us, strtol(text + 1, NULL, 10), 0};

    for (int other = 1; other <= host_count; other++)
        if (!b || other == b)
            rules[a][other] = rules[other][a] = rule;
}

static void deliver(struct packet *packet)
{
    if (write(ports[packet->to].fd, packet->bytes, (size_t)packet->size) < 0)
        perror("rack_switch");
    packet->due_ns = 0;
}

static void take(int from)
{
    struct packet *packet = held;

    while (packet->due_ns && packet < held + MOST_HELD - 1)
        packet++;
    const struct iphdr *header = (const struct iphdr *)packet->bytes;

    packet->size = read(ports[from].fd, packet->bytes, sizeof(packet->bytes));
    packet->to = (int)(ntohl(header->daddr) & 0xff);
    if (packet->size < (ssize_t)sizeof(*header) || header->version != 4 || !packet->to ||
        packet->to > host_count)
        return;
    struct rule *rule = header->protocol == IPPROTO_UDP ? &rules[from][packet->to] : &rules[0][0];

    /* Evenly, so that a short run has its share. */
    if (rule->loss_percent && ++rule->count % (100 / rule->loss_percent) == 0)
        return;
    if (rule->delay_us)
        packet->due_ns = now_ns() + (uint64_t)rule->delay_us * 1000;
    else
        deliver(packet);
}

/* Returns the time to the next that is due. */
static long deliver_due(void)
{
    uint64_t now = now_ns();
    uint64_t next_ns = now + 999999999;

    for (struct packet *packet = held; packet < held + MOST_HELD; packet++) {
        if (packet->due_ns && packet->due_ns <= now)
            deliver(packet);
        if (packet->due_ns && packet->due_ns < next_ns)
            next_ns = packet->due_ns;
    }
    return (long)(next_ns - now);
}

int main(int argc, char **argv)
{
    host_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (host_count < 2 || host_count > MOST_HOSTS)
        return 2;
    for (int host = 1; host <= host_count; host++)
        if (!add_host(host))
            return 1;
    for (int i = 2; i < argc; i++)
        add_rule(argv[i]);
    /* A switch does not wait for its hosts' CPUs. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){PRIORITY});
    puts("ready");
    fflush(stdout);
    while (ppoll(ports + 1, (nfds_t)host_count, &(struct timespec){.tv_nsec = deliver_due()},
                 NULL) >= 0)
        for (int host = 1; host <= host_count; host++)
            if (ports[host].revents)
                take(host);
    return 1;
}
