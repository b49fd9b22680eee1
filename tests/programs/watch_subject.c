/* watch_subject MODE N: trouble for `whylat watch` to see, and a probe of what it costs. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"
#include "whylat/mark.h"

#define PAGE_BYTES 4096
#define GAP_NS 1000
#define MOST_GAPS 65536

/* At each SIGUSR1, N page faults. */
static int fault_on_signal(size_t pages)
{
    sigset_t signals;
    int number = 0;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    puts("ready");
    fflush(stdout);
    while (sigwait(&signals, &number) == 0) {
        char *fresh = mmap(NULL, pages * PAGE_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        for (size_t page = 0; page < pages; page++)
            ((volatile char *)fresh)[page * PAGE_BYTES] = 1;
        munmap(fresh, pages * PAGE_BYTES);
    }
    return 1;
}

/* Two processes hand one CPU back and forth; with N above 0, under ever new names for N us each. */
static _Noreturn void take_turns(uint64_t turn_us)
{
    cpu_set_t here;

    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    char letter = fork() ? 'a' : 'b';
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned turn = 0;; turn++) {
        char name[16];

        snprintf(name, sizeof(name), "%c\"\\\n%u", letter, turn);
        if (turn_us)
            prctl(PR_SET_NAME, name);
        spin((turn_us ?: 5) * 1000);
        sched_yield();
    }
}

/* N children a second, each with a new name, that fault, and preempt their parent. */
static _Noreturn void churn(unsigned per_second)
{
    for (unsigned child = 0;; child++) {
        char name[16];

        snprintf(name, sizeof(name), "churn%u", child);
        if (fork() == 0) {
            prctl(PR_SET_NAME, name);
            spin(200000);
            _exit(0);
        }
        sched_yield();
        wait(NULL);
        usleep(1000000 / per_second);
    }
}

/* Spins for N ms, and prints the tick's period and then the start and length of each gap. */
static int print_gaps(uint64_t milliseconds)
{
    static uint64_t gaps[MOST_GAPS][2];
    struct timespec tick;
    size_t count = 0;

    memset(gaps, 1, sizeof(gaps));
    for (uint64_t last = now_ns(), end = last + milliseconds * 1000000; last < end;) {
        uint64_t now = now_ns();

        if (now - last > GAP_NS && count < MOST_GAPS) {
            gaps[count][0] = last;
            gaps[count++][1] = now - last;
        }
        last = now;
    }
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    printf("%ld\n", tick.tv_nsec);
    for (size_t i = 0; i < count; i++)
        printf("%lu %lu\n", gaps[i][0], gaps[i][1]);
    return 0;
}

static void read_zeros(int zeros, uint64_t ns)
{
    static char block[128 << 10];

    for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;)
        if (read(zeros, block, sizeof(block)) < 0)
            exit(1);
}

__attribute__((noinline)) static void long_work(uint64_t ns)
{
    for (uint64_t end_ns = now_ns() + ns; now_ns() < end_ns;)
        for (volatile int i = 0; i < 5000; i++)
            continue;
}

/* Steps of short reads. Now and then a "code" step computes for N ms, and a "calls" step reads. */
static _Noreturn void storm(uint64_t spike_ms)
{
    int zeros = open("/dev/zero", O_RDONLY);

    for (unsigned step = 1;; step++) {
        uint64_t spike_ns = step % 1000 ? 0 : spike_ms * 1000000;
        struct whylat_span span = whylat_begin("code");

        read_zeros(zeros, 100000);
        long_work(spike_ns);
        whylat_end(&span);
        span = whylat_begin("calls");
        read_zeros(zeros, 100000 + spike_ns);
        whylat_end(&span);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc == 3 ? argv[1] : "";
    unsigned amount = argc == 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;

    if (strcmp(mode, "turns") == 0)
        take_turns(amount);
    if (strcmp(mode, "fault") == 0 && amount)
        return fault_on_signal(amount);
    if (strcmp(mode, "churn") == 0 && amount)
        churn(amount);
    if (strcmp(mode, "storm") == 0)
        storm(amount);
    if (strcmp(mode, "gaps") == 0)
        return print_gaps(amount);
    fputs("usage: watch_subject turns|fault|churn|storm|gaps N\n", stderr);
    return 2;
}
