/* The counter's perf events, one of each to a CPU: the PMU's, and those around page faults. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "host/perf_event.h"
#include "host/small_file.h"
#include "sources/counters/counter_internal.h"

static int add_pmu_event(struct counter_session *counter, uint64_t config, int cpu)
{
    if (vector_reserve(&counter->pmu_events, counter->pmu_events.count + 1))
        return -ENOMEM;
    int fd = perf_event_open((struct perf_event_attr){.type = PERF_TYPE_HARDWARE,
                                                      .config = config,
                                                      .pinned = 1,
                                                      .exclude_kernel = 1,
                                                      .exclude_hv = 1},
                             -1, cpu, -1);
    if (fd >= 0)
        counter->pmu_events.items[counter->pmu_events.count++] = fd;
    return MIN(fd, 0);
}

static void close_pmu(struct counter_session *counter)
{
    vector_for_each (fd, &counter->pmu_events)
        close(*fd);
    vector_free(&counter->pmu_events);
}

void counter_open_pmu(struct counter_session *counter)
{
    int error = 0;

    cpu_mask_for_each (cpu, &counter->online) {
        if (!error)
            error = add_pmu_event(counter, PERF_COUNT_HW_INSTRUCTIONS, cpu);
        if (!error)
            error = add_pmu_event(counter, PERF_COUNT_HW_CPU_CYCLES, cpu);
    }
    if (!error)
        return;
    close_pmu(counter);
    if (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV)
        snprintf(counter->no_pmu, sizeof(counter->no_pmu), "this host has no PMU that counts them");
    else
        snprintf(counter->no_pmu, sizeof(counter->no_pmu), "the PMU's events did not open (%s)",
                 strerror(-error));
}

static int hand_over_pmu(const struct counter_session *counter)
{
    const struct bpf_map *maps[] = {counter->skeleton->maps.instructions,
                                    counter->skeleton->maps.cycles};
    const int *fd = counter->pmu_events.items;
    int error = 0;

    cpu_mask_for_each (cpu, &counter->online)
        for (size_t i = 0; i < ARRAY_SIZE(maps) && !error; i++)
            error = bpf_map_update_elem(bpf_map__fd(maps[i]), &cpu, fd++, BPF_ANY);
    return error;
}

static int attach_software_event(struct counter_session *counter, const struct bpf_program *program,
                                 uint64_t config)
{
    if (!bpf_program__autoload(program))
        return 0;
    cpu_mask_for_each (cpu, &counter->online) {
        if (vector_reserve(&counter->software_events, counter->software_events.count + 1))
            return -ENOMEM;
        int fd = perf_event_open(
            (struct perf_event_attr){
                .type = PERF_TYPE_SOFTWARE, .config = config, .sample_period = 1, .disabled = 1},
            -1, cpu, -1);
        if (fd == -ENODEV) /* it has just gone offline */
            continue;
        if (fd < 0)
            return fd;
        counter->software_events.items[counter->software_events.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) ||
            ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
            return -errno;
    }
    return 0;
}

int counter_attach_events(struct counter_session *counter)
{
    const struct bpf_program *leave_fault = counter->skeleton->progs.leave_fault;
    int error = counter->pmu_events.count ? hand_over_pmu(counter) : 0;

    if (!error)
        error = attach_software_event(counter, leave_fault, PERF_COUNT_SW_PAGE_FAULTS_MIN);
    if (!error)
        error = attach_software_event(counter, leave_fault, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
#if defined(__aarch64__)
    if (!error)
        error = attach_software_event(counter, counter->skeleton->progs.enter_fault,
                                      PERF_COUNT_SW_PAGE_FAULTS);
#endif
    return error ? log_failure(error, "cannot open perf events: %s",
                               perf_event_refusal(error) ?: strerror(-error))
                 : 0;
}

int counter_refresh_cpus(struct counter_session *counter)
{
    counter_close_events(counter);
    small_file_cpus(&counter->online, "/sys/devices/system/cpu/online");
    return counter_attach_events(counter);
}

uint64_t counter_end_software_events(const struct counter_session *counter)
{
    uint64_t total = 0;

    vector_for_each (fd, &counter->software_events) {
        uint64_t count = 0;

        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
        if (read(*fd, &count, sizeof(count)) == sizeof(count))
            total += count;
    }
    return total;
}

void counter_close_events(struct counter_session *counter)
{
    close_pmu(counter);
    vector_for_each (fd, &counter->software_events)
        close(*fd);
    vector_free(&counter->software_events);
}
