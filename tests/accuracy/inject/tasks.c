/* The freezer, and a witness of throttling. */
#include <sched.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "inject.h"

/* Longer than an interrupt takes, even under emulation. */
#define WITNESS_GAP_NS (3 * NS_PER_MS)

/* `path` is the cgroup.freeze file of the victim's cgroup. */
static struct window freeze(const struct injection *injection, uint64_t instant_ns)
{
    uint64_t start_ns = inject_sleep_until(instant_ns);
    inject_write(injection->path, "1");
    inject_sleep_until(start_ns + injection->length_ns);
    inject_write(injection->path, "0");
    return (struct window){start_ns, clock_now_ns()};
}

static void become_idle_task(const struct injection *injection)
{
    (void)injection;
    inject_must(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}), "SCHED_IDLE");
}

static long switch_count(void)
{
    struct rusage usage;
    inject_must(getrusage(RUSAGE_THREAD, &usage), "getrusage");
    return usage.ru_nivcsw;
}

/*
 * Disturbs nothing: on the victim's CPU at the lowest priority, it runs for `length` or more only
 * while the kernel withholds that CPU from the victim. It tells a switch from a stall by the
 * switch count.
 */
static struct window witness(const struct injection *injection, uint64_t instant_ns)
{
    (void)instant_ns;
    for (;;) {
        long switches = switch_count();
        struct window window = {clock_now_ns(), 0};
        window.end_ns = window.start_ns;
        for (;;) {
            uint64_t now = clock_now_ns();
            if (now - window.end_ns > WITNESS_GAP_NS && switch_count() != switches)
                break;
            window.end_ns = now;
        }
        if (window.end_ns - window.start_ns >= injection->length_ns)
            return window;
    }
}

const struct injector inject_freeze = {"freeze", NULL, freeze};
const struct injector inject_witness = {"witness", become_idle_task, witness};
