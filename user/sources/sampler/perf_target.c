#include "sources/sampler/perf_target.h"

#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "host/perf_event.h"
#include "host/process_ids.h"

struct listing {
    struct perf_targets *targets;
    bool on_exec;
};

static int add_thread(void *context, int folder UNUSED, int tid)
{
    struct listing *listing = context;

    return vector_push(&listing->targets->list,
                       (struct perf_target){tid, -1, true, listing->on_exec});
}

int perf_targets_of_process(pid_t pid, bool on_exec, struct perf_targets *targets)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return process_each_number(path, add_thread, &(struct listing){targets, on_exec});
}

int perf_target_open(const struct perf_target *target, struct perf_event_attr attr, int leader)
{
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = target->inherit;
    attr.disabled = leader < 0;
    attr.enable_on_exec = leader < 0 && target->on_exec;
    return perf_event_open(attr, target->tid, target->cpu, leader);
}

void perf_add_reading(int fd, struct perf_reading *sum)
{
    struct perf_reading reading;

    if (read(fd, &reading, sizeof(reading)) != sizeof(reading))
        return;
    sum->value += reading.value;
    sum->enabled_ns += reading.enabled_ns;
    sum->running_ns += reading.running_ns;
}
