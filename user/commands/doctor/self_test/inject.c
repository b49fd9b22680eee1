#include "commands/doctor/self_test/inject.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpu_mask.h"
#include "base/macros.h"
#include "base/random.h"

static volatile sig_atomic_t interrupted;

int inject_must(long result, const char *what)
{
    /* The C library gives -1 and errno, and our own functions a negative errno. */
    if (result < -1)
        errno = (int)-result;
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

void inject_pin(pid_t task, uint64_t cpu)
{
    struct cpu_mask only = {0};

    cpu_mask_add(&only, (int)cpu);
    inject_must(cpu_mask_set_affinity(task, &only), "sched_setaffinity");
}

void inject_take_priority(uint64_t priority)
{
    inject_must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){(int)priority}),
                "SCHED_FIFO");
}

void inject_allow_many_files(void)
{
    struct rlimit files = {0};

    inject_must(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
    files.rlim_cur = files.rlim_max;
    inject_must(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
}

uint64_t inject_sleep_until(uint64_t instant_ns)
{
    struct timespec instant = clock_timespec(instant_ns);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &instant, NULL) == EINTR)
        ;
    return clock_now_ns();
}

uint64_t inject_spin_until(uint64_t instant_ns)
{
    uint64_t now = 0;

    while ((now = clock_now_ns()) < instant_ns)
        ;
    return now;
}

void inject_write(const char *path, const char *text)
{
    int file = inject_must(open(path, O_WRONLY), path);

    inject_must(write(file, text, strlen(text)), path);
    close(file);
}

void inject_print_windows(const struct window *windows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("window %" PRIu64 " %" PRIu64 "\n", windows[i].start_ns, windows[i].end_ns);
    fflush(stdout);
}

/*
 * A function of the clock alone, so that injectors strike together without talking to each other.
 * The jitter keeps them from locking on to the scheduler tick.
 */
static uint64_t next_instant(const struct injection *injection)
{
    uint64_t period_ns = injection->period_ns;
    uint64_t slot = (clock_now_ns() + injection->shift_ns) / period_ns + 1;
    uint64_t jitter_ns = period_ns / 16 + random_mix(slot) % (period_ns / 4);

    return slot * period_ns + jitter_ns + injection->delay_ns - injection->shift_ns;
}

static void on_interrupt(int number)
{
    interrupted = number;
}

static void become_injector(const struct injection *injection)
{
    inject_pin(0, injection->cpu);
    inject_must(prctl(PR_SET_NAME, injection->name), "name");
    inject_must(prctl(PR_SET_TIMERSLACK, 1), "timer slack");
    if (injection->priority)
        inject_take_priority(injection->priority);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

void inject_run(const struct injector *injector, const struct injection *injection)
{
    size_t wanted = MIN(injection->count ?: INJECT_MAX_WINDOWS, (uint64_t)INJECT_MAX_WINDOWS);
    struct window *windows = calloc(wanted, sizeof(*windows));
    size_t count = 0;

    if (!windows)
        errx(1, "out of memory");
    if (injector->prepare)
        injector->prepare(injection);
    puts("ready");
    fflush(stdout);
    become_injector(injection);
    while (count < wanted && !interrupted)
        windows[count++] = injector->strike(injection, next_instant(injection));
    /* Printing and exiting must not lengthen the last disturbance. */
    inject_sleep_until(next_instant(injection));
    inject_print_windows(windows, count);
    free(windows);
}
