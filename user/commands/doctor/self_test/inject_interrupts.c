/* Injectors that make the victim's CPU take one long interrupt. */
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "commands/doctor/self_test/inject.h"
#include "host/perf_event.h"

#define WATCHES_PER_EPOLL 100

static int device;

void inject_watch(int fd, uint64_t count)
{
    int copies[WATCHES_PER_EPOLL];
    for (int i = 0; i < WATCHES_PER_EPOLL; i++)
        copies[i] = inject_must(dup(fd), "dup");
    for (uint64_t watches = 0; watches < count; watches += WATCHES_PER_EPOLL) {
        int epoll = inject_must(epoll_create1(0), "epoll_create1");
        struct epoll_event event = {.events = EPOLLIN};
        for (int i = 0; i < WATCHES_PER_EPOLL; i++)
            inject_must(epoll_ctl(epoll, EPOLL_CTL_ADD, copies[i], &event), "epoll_ctl");
    }
}

/* The timer's callback has to notify `size` epoll watches. */
static void prepare_timer(const struct injection *injection)
{
    device = inject_must(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");
    inject_watch(device, injection->size);
}

/* A timer fires on the CPU that set it. Our own sleep ends right behind it, in one interrupt. */
static struct window fire_timer(const struct injection *injection, uint64_t instant_ns)
{
    (void)injection;
    struct itimerspec expiry = {.it_value = clock_timespec(instant_ns)};
    inject_must(timerfd_settime(device, TFD_TIMER_ABSTIME, &expiry, NULL), "timerfd_settime");
    return (struct window){instant_ns, inject_sleep_until(instant_ns + 2)};
}

static int open_counter(uint64_t cpu, int group)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .read_format = PERF_FORMAT_GROUP,
    };
    return inject_must(perf_event_open(attr, -1, (int)cpu, group), "perf_event_open");
}

/* Reading another CPU's counters runs a function there, once over the group's `size` members. */
static void prepare_ipi(const struct injection *injection)
{
    inject_allow_many_files();
    device = open_counter(injection->victim_cpu, -1);
    for (uint64_t i = 1; i < injection->size; i++)
        open_counter(injection->victim_cpu, device);
}

static struct window send_ipi(const struct injection *injection, uint64_t instant_ns)
{
    (void)injection;
    static uint64_t values[2048];
    uint64_t start_ns = inject_sleep_until(instant_ns);
    inject_must(read(device, values, sizeof(values)), "read counters");
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_timer = {"timer", prepare_timer, fire_timer};
const struct injector inject_ipi = {"ipi", prepare_ipi, send_ipi};
