/* A write to an eventfd notifies its `size` epoll watches with interrupts off. */
#include <sched.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "host/process_sleep.h"
#include "inject.h"

static int counter;

static void prepare(const struct injection *injection)
{
    counter = inject_must(eventfd(0, 0), "eventfd");
    inject_watch(counter, injection->size);
    /* So that it strikes while the loop sleeps, and never preempts it. */
    inject_must(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}), "SCHED_IDLE");
}

static struct window notify(const struct injection *injection, uint64_t instant_ns)
{
    inject_sleep_until(instant_ns);
    process_await_sleep((pid_t)injection->victim, NS_PER_SECOND);
    uint64_t start_ns = clock_now_ns();
    inject_must(eventfd_write(counter, 1), "eventfd_write");
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_interrupts_off = {"interrupts-off", prepare, notify};
