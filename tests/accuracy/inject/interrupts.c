/* Injectors that make the victim's CPU take one long interrupt. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "inject.h"

#define WATCHES_PER_EPOLL 100
#define SERIAL_BUFFER_BYTES 4000

static int device;

/* The timer's callback has to notify `size` epoll watches. */
static void prepare_timer(const struct settings *settings)
{
    device = must(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");
    int copies[WATCHES_PER_EPOLL];
    for (int i = 0; i < WATCHES_PER_EPOLL; i++)
        copies[i] = must(dup(device), "dup");
    for (uint64_t watches = 0; watches < settings->size; watches += WATCHES_PER_EPOLL) {
        int epoll = must(epoll_create1(0), "epoll_create1");
        struct epoll_event event = {.events = EPOLLIN};
        for (int i = 0; i < WATCHES_PER_EPOLL; i++)
            must(epoll_ctl(epoll, EPOLL_CTL_ADD, copies[i], &event), "epoll_ctl");
    }
}

/* A timer fires on the CPU that set it. Our own sleep ends right behind it, in one interrupt. */
static struct window fire_timer(const struct settings *settings, uint64_t instant_ns)
{
    (void)settings;
    struct itimerspec expiry = {.it_value = clock_timespec(instant_ns)};
    must(timerfd_settime(device, TFD_TIMER_ABSTIME, &expiry, NULL), "timerfd_settime");
    return (struct window){instant_ns, sleep_until(instant_ns + 2)};
}

static int open_counter(uint64_t cpu, int group)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .read_format = PERF_FORMAT_GROUP,
    };
    return must(syscall(SYS_perf_event_open, &attr, -1, (int)cpu, group, 0), "perf_event_open");
}

/* Reading another CPU's counters runs a function there, once over the group's `size` members. */
static void prepare_ipi(const struct settings *settings)
{
    device = open_counter(settings->victim_cpu, -1);
    for (uint64_t i = 1; i < settings->size; i++)
        open_counter(settings->victim_cpu, device);
}

static struct window send_ipi(const struct settings *settings, uint64_t instant_ns)
{
    (void)settings;
    static uint64_t values[2048];
    uint64_t start_ns = sleep_until(instant_ns);
    must(read(device, values, sizeof(values)), "read counters");
    return (struct window){start_ns, clock_now_ns()};
}

static void prepare_serial(const struct settings *settings)
{
    device = must(open(settings->path, O_WRONLY | O_NOCTTY), settings->path);
}

/* An emulated UART is never busy, so its handler sends all `size` bytes in one interrupt. */
static struct window fill_serial(const struct settings *settings, uint64_t instant_ns)
{
    static char blanks[SERIAL_BUFFER_BYTES];
    size_t size = settings->size < sizeof(blanks) ? settings->size : sizeof(blanks);
    memset(blanks, ' ', size);
    sleep_until(instant_ns);
    must(write(device, blanks, size), "write");
    uint64_t start_ns = clock_now_ns();
    for (int unsent = 1; unsent;)
        must(ioctl(device, TIOCOUTQ, &unsent), "TIOCOUTQ");
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_timer = {"timer", prepare_timer, fire_timer};
const struct injector inject_ipi = {"ipi", prepare_ipi, send_ipi};
const struct injector inject_serial = {"serial", prepare_serial, fill_serial};
