#include "sources/sampler/core_counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void open_on(struct core_counters *counters, const struct perf_target *target)
{
    int leader = -1;

    for (uint32_t i = 0; i < counters->chosen.count; i++) {
        const struct pmu_counter *counter = &counters->chosen.list[i];

        if (counter->follows_leader && leader < 0)
            continue;
        int fd = perf_target_open(target, counter->attr, counter->follows_leader ? leader : -1);
        if (fd >= 0 && vector_push(&counters->open, (struct open_counter){fd, i})) {
            close(fd);
            return;
        }
        if (!counter->follows_leader)
            leader = fd;
    }
}

void core_counters_open(struct core_counters *counters, const struct perf_targets *targets)
{
    pmu_counters_choose(PMU_DEVICES, &counters->chosen);
    vector_for_each (target, &targets->list)
        open_on(counters, target);
}

void core_counters_enable(const struct core_counters *counters, bool enable)
{
    vector_for_each (open, &counters->open)
        if (!counters->chosen.list[open->index].follows_leader)
            ioctl(open->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int core_counters_read(const struct core_counters *counters, struct profile *profile)
{
    struct perf_reading readings[PMU_MAX_COUNTERS] = {0};

    vector_for_each (open, &counters->open)
        perf_add_reading(open->fd, &readings[open->index]);
    for (size_t i = 0; i < counters->chosen.count; i++) {
        const struct pmu_counter *chosen = &counters->chosen.list[i];
        struct profile_counter counter = {chosen->name,
                                          (uint64_t)((double)readings[i].value * chosen->scale),
                                          readings[i].enabled_ns, readings[i].running_ns};

        if (counter.running_ns && vector_push(&profile->counters, counter))
            return -ENOMEM;
    }
    return 0;
}

void core_counters_close(struct core_counters *counters)
{
    vector_for_each (open, &counters->open)
        close(open->fd);
    vector_free(&counters->open);
}
