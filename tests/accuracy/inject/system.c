#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "inject.h"

int must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

void pin(pid_t task, uint64_t cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    must(sched_setaffinity(task, sizeof(set), &set), "sched_setaffinity");
}

uint64_t sleep_until(uint64_t instant_ns)
{
    struct timespec instant = clock_timespec(instant_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &instant, NULL) == EINTR)
        ;
    return clock_now_ns();
}

uint64_t spin_until(uint64_t instant_ns)
{
    uint64_t now;
    while ((now = clock_now_ns()) < instant_ns)
        ;
    return now;
}

void write_text(const char *path, const char *text)
{
    int file = must(open(path, O_WRONLY), path);
    must(write(file, text, strlen(text)), path);
    close(file);
}
