/*
 * probe FILE   times whatever is attached to the device interrupt tracepoints between its "ready"
 * and SIGUSR1. A tracepoint calls its probes in the order in which they came, so one program goes
 * on before and one after. Direct reads of FILE then raise the interrupts.
 */
#include "probe.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe.skel.h"

#define READS 1500
#define READ_BYTES 4096
#define LONGEST_NS NS_PER_SECOND

static void attach(struct bpf_program *first, struct bpf_program *second)
{
    if (!bpf_program__attach(first) || !bpf_program__attach(second))
        err(1, "attach");
}

static void await_signal(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&set, &(int){0});
}

static void raise_interrupts(const char *path)
{
    static _Alignas(READ_BYTES) char block[READ_BYTES];
    uint64_t end_ns = clock_now_ns() + LONGEST_NS;
    int fd = open(path, O_RDONLY | O_DIRECT);

    for (int i = 0; i < READS && clock_now_ns() < end_ns; i++)
        if (fd < 0 || pread(fd, block, sizeof(block), 0) < 0)
            err(1, "%s", path);
    close(fd);
}

static unsigned median_of(const uint32_t *counts)
{
    uint64_t total = 0;
    unsigned median = 0;

    for (unsigned ns = 0; ns < BRACKET_LONGEST_NS; ns++)
        total += counts[ns];
    if (total < READS / 10)
        errx(1, "the reads raised too few device interrupts");
    for (uint64_t seen = counts[0]; seen < total / 2;)
        seen += counts[++median];
    return median;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: probe FILE");
    struct probe_bpf *probe = probe_bpf__open_and_load();

    if (!probe)
        err(1, "load");
    attach(probe->progs.before_entry, probe->progs.before_exit);
    await_signal();
    attach(probe->progs.after_entry, probe->progs.after_exit);
    raise_interrupts(argv[1]);
    printf("ns %u\n", median_of(probe->bss->counts_by_ns[BRACKET_ENTRY]) +
                          median_of(probe->bss->counts_by_ns[BRACKET_EXIT]));
    probe_bpf__destroy(probe);
    return 0;
}
