/* Everything that can make the counter miss an event. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/topology.h"
#include "sources/counters/counter_internal.h"

#define STRAGGLER_WAIT_NS (2 * NS_PER_MS)
#define STRAGGLER_WAITS 25

#if defined(__aarch64__)
#define FAULTS_COME_FROM_PERF true
#else
#define FAULTS_COME_FROM_PERF false
#endif

static uint64_t misses_of(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 length = sizeof(info);

    if (!bpf_program__autoload(program))
        return 0;
    return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &length) ? 0
                                                                            : info.recursion_misses;
}

/* Two programs that do the same lose an event only if the kernel skips both. */
static uint64_t misses_of_both(const struct bpf_program *program,
                               const struct bpf_program *understudy)
{
    uint64_t misses = misses_of(program);
    uint64_t understudy_misses = bpf_program__autoload(understudy) ? misses_of(understudy) : misses;

    return MIN(misses, understudy_misses);
}

uint64_t counter_missed_syscalls(const struct counter_session *counter)
{
    const volatile struct count_status *status = &counter->skeleton->bss->status;
    /* A lost mark makes a rescue that was none, and a count too many. */
    uint64_t missed = misses_of(counter->skeleton->progs.enter_syscall) + 2 * status->lost_marks;
    uint64_t rescued = status->rescued_syscalls;

    return SATURATING_SUB(missed, rescued);
}

struct counter_losses counter_losses(const struct counter_session *counter)
{
    const struct count_bpf *skeleton = counter->skeleton;
    const struct count_status *status = &skeleton->bss->status;
    struct bpf_program *program = NULL;
    uint64_t syscalls = counter_missed_syscalls(counter);
    struct counter_losses losses = {
        .dropped_events = status->dropped_events,
        .dropped_threads = status->dropped_threads,
        .skipped = SATURATING_SUB(syscalls, counter->syscalls_missed_before),
        .unreadable_meters = status->unreadable_meters,
    };

    bpf_object__for_each_program (program, skeleton->obj) {
        const char *name = bpf_program__name(program);
        char second_name[64];

        if (program == skeleton->progs.enter_syscall || strstr(name, "_understudy"))
            continue;
        snprintf(second_name, sizeof(second_name), "%s_understudy", name);
        const struct bpf_program *second =
            bpf_object__find_program_by_name(skeleton->obj, second_name);
        uint64_t misses = second ? misses_of_both(program, second) : misses_of(program);
        if (text_starts_with(name, "leave_"))
            losses.untimed += misses;
        else if (program != skeleton->progs.on_rename)
            losses.skipped += misses;
    }
    return losses;
}

struct counter_losses counter_final_losses(struct counter_session *counter)
{
    const volatile struct count_status *status = &counter->skeleton->bss->status;
    uint64_t software_events = counter_end_software_events(counter);
    struct counter_losses losses = {0};
    struct topology topology;

    for (int waits = 0; waits < STRAGGLER_WAITS; waits++) {
        uint64_t seen = status->software_events;
        uint64_t unseen = SATURATING_SUB(software_events, seen);

        losses = counter_losses(counter);
        *(FAULTS_COME_FROM_PERF ? &losses.skipped : &losses.untimed) += unseen;
        if (!losses.skipped && !unseen)
            break;
        clock_sleep_ns(STRAGGLER_WAIT_NS);
    }
    losses.cpus_changed = (counter->software_events.count || counter->pmu_events.count) &&
                          !topology_read_lists(NULL, &topology) &&
                          memcmp(&topology.online, &counter->online, sizeof(counter->online)) != 0;
    return losses;
}
