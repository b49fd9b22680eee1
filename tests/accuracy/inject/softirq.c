/* The softirq injector, which can also strike from another CPU. */
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

#include "inject.h"

static void steer_loopback_to(uint64_t cpu)
{
    inject_must(unshare(CLONE_NEWNS), "unshare");
    inject_must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "private mounts");
    inject_must(mount("sysfs", "/sys", "sysfs", 0, NULL), "mount /sys");
    char mask[32];
    snprintf(mask, sizeof(mask), "%llx", 1ULL << cpu);
    inject_write("/sys/class/net/lo/queues/rx-0/rps_cpus", mask);
}

static void prepare(const struct injection *injection)
{
    inject_softirq.prepare(injection);
    if (injection->victim_cpu != injection->cpu)
        steer_loopback_to(injection->victim_cpu);
}

static struct window strike(const struct injection *injection, uint64_t instant_ns)
{
    return inject_softirq.strike(injection, instant_ns);
}

const struct injector inject_steered_softirq = {"softirq", prepare, strike};
