/* bystander KIND: gives the kernel work that it does later, prints "ready", and stays. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

#define MERGEABLE_BYTES (4 << 20)
#define CONNECTIONS 50

static int must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

/* For ksmd. */
static void offer_pages(void)
{
    char *memory =
        mmap(NULL, MERGEABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    must(madvise(memory, MERGEABLE_BYTES, MADV_MERGEABLE), "madvise");
    memset(memory, 1, MERGEABLE_BYTES);
}

/* Each has a timer that fires once a second. */
static void open_connections(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    int one = 1;

    must(listen(listener, CONNECTIONS), "listen");
    must(getsockname(listener, (struct sockaddr *)&address, &length), "getsockname");
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    for (int i = 0; i < CONNECTIONS; i++, clock_sleep_ns(10 * NS_PER_MS)) {
        int end = must(socket(AF_INET, SOCK_STREAM, 0), "socket");

        must(connect(end, (struct sockaddr *)&address, length), "connect");
        must(setsockopt(end, IPPROTO_TCP, TCP_KEEPIDLE, &one, sizeof(one)), "TCP_KEEPIDLE");
        must(setsockopt(end, IPPROTO_TCP, TCP_KEEPINTVL, &one, sizeof(one)), "TCP_KEEPINTVL");
        must(setsockopt(end, SOL_SOCKET, SO_KEEPALIVE, &one, sizeof(one)), "SO_KEEPALIVE");
    }
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";
    int terminal = -1;

    if (strcmp(kind, "mergeable") == 0)
        offer_pages();
    else if (strcmp(kind, "keepalive") == 0)
        open_connections();
    else if (strcmp(kind, "terminal") == 0)
        terminal = must(open("/dev/ptmx", O_RDWR | O_NOCTTY), "/dev/ptmx");
    else
        errx(2, "usage: bystander mergeable | keepalive | terminal");
    puts("ready");
    fflush(stdout);
    if (terminal < 0)
        return pause();
    /* An unbound kworker hands each byte to the terminal, which takes this one as "erase". */
    for (;; clock_sleep_ns(20 * NS_PER_MS))
        must(write(terminal, "\177", 1), "write");
}
