#include "sources/sampler/sample_streams.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/perf_event.h"
#include "host/pmu_parse.h"
#include "host/small_file.h"
#include "sample_record.h"

/* A new period discards the events counted towards the next sample: at most one part in this. */
#define SAMPLES_PER_DRAW 256

int sample_streams_plan(struct sample_streams *streams)
{
    struct pmu_events *events = &streams->events;
    struct failure failure = {0};
    int64_t max_rate = INT32_MAX;
    int error = 0;

    streams->random_state = clock_now_ns();
    small_file_number(&max_rate, "/proc/sys/kernel/perf_event_max_sample_rate");
    if (!events->count) {
        streams->is_default = true;
        error = pmu_events_parse(PMU_DEVICES, "cycles:P", events, &failure);
        text_copy(events->list[0].name, PMU_NAME_SIZE, "cycles");
    }
    for (size_t i = 0; i < events->count && !error; i++)
        error = sample_plan_make(&events->list[i], &streams->request, (uint64_t)MAX(max_rate, 1),
                                 &streams->plans[i], &failure);
    return failure_log(&failure);
}

static const char *advice_on(const struct pmu_event *event, int error, bool per_cpu)
{
    if (perf_event_refusal(error))
        return perf_event_refusal(error);
    if (error == -EMFILE || error == -E2BIG)
        return "there are too many threads and events; raise 'ulimit -n', or sample with --cpu";
    if (event->nature == NATURE_WATCHPOINT)
        return error == -ENOSPC ? "the CPU's debug registers are all in use"
                                : "the CPU can't watch that; x86 has no watchpoint for reads alone";
    if (event->is_ibs && !per_cpu)
        return "before Linux 6.2, IBS samples only whole CPUs: use --cpu";
    if (error == -EBUSY)
        return "another program has the PMU to itself";
    return "this host has no counter that can sample it (most virtual machines have none); "
           "cpu-clock works everywhere";
}

/* Steps down to the highest precision that the kernel grants, and keeps it for later targets. */
static int open_variant(struct sample_streams *streams, const struct perf_target *target,
                        const struct sample_stream *stream, union sample_tag tag)
{
    struct pmu_event *event = &streams->events.list[stream->event];
    struct perf_event_attr *base = &event->variants[stream->variant].attr;
    bool *settled = &streams->settled[stream->event][stream->variant];

    if (event->offered == PRECISION_NONE || event->is_ibs)
        base->precise_ip = 0;
    for (;; base->precise_ip--) {
        struct perf_event_attr attr =
            sample_plan_attr(&streams->plans[stream->event], event, &streams->request, *base,
                             &streams->random_state);

        attr.aux_watermark = tag.words[0];
        attr.sample_stack_user = tag.words[1];
        int fd = perf_target_open(target, attr, stream->leader_fd);
        if (fd >= 0 || fd == -ESRCH || *settled || base->precise_ip <= event->is_memory) {
            *settled |= fd >= 0;
            return fd;
        }
    }
}

static int add_stream(struct sample_streams *streams, const struct perf_target *target,
                      struct sample_stream stream, unsigned participant)
{
    const struct pmu_variant *variant =
        &streams->events.list[stream.event].variants[stream.variant];
    const struct sample_plan *plan = &streams->plans[stream.event];
    union sample_tag tag = {
        .thinning = plan->thinning,
        .stream = (uint16_t)streams->list.count,
        .event = stream.event,
        .flags = participant | (plan->fixed ? TAG_FIXED : 0),
    };

    if (target->cpu >= 0 && cpu_mask_count(&variant->cpus) &&
        !cpu_mask_has(&variant->cpus, target->cpu))
        return 0;
    if (streams->list.count > UINT16_MAX)
        return -E2BIG;
    if (vector_reserve(&streams->list, streams->list.count + 1))
        return -ENOMEM;
    if (variant->needs_leader) {
        struct perf_event_attr leader = {.type = variant->attr.type,
                                         .config = variant->leader_config};

        stream.leader_fd = perf_target_open(target, leader, -1);
        if (stream.leader_fd < 0)
            return stream.leader_fd;
    }
    stream.fd = open_variant(streams, target, &stream, tag);
    streams->list.items[streams->list.count++] = stream;
    if (stream.fd < 0)
        return stream.fd;
    return ioctl(stream.fd, PERF_EVENT_IOC_SET_BPF, streams->program_fd) ? -errno : 0;
}

static int add_event(struct sample_streams *streams, const struct perf_target *target, size_t event,
                     unsigned participant)
{
    size_t before = streams->list.count;
    int error = 0;

    for (size_t i = 0; i < streams->events.list[event].variant_count && !error; i++) {
        struct sample_stream stream = {.leader_fd = -1, .event = event, .variant = i};

        error = add_stream(streams, target, stream, participant);
    }
    if (error)
        sample_streams_truncate(streams, before);
    return error == -ESRCH ? 0 : error;
}

static int fall_back_to_clock(struct sample_streams *streams)
{
    struct failure failure = {0};

    streams->events.count = 0;
    pmu_events_parse(PMU_DEVICES, "cpu-clock", &streams->events, &failure);
    return sample_streams_plan(streams);
}

int sample_streams_add(struct sample_streams *streams, const struct perf_target *target,
                       unsigned participant)
{
    streams->per_cpu = target->tid < 0;
    for (size_t i = 0; i < streams->events.count; i++) {
        const struct pmu_event *event = &streams->events.list[i];
        int error = add_event(streams, target, i, participant);

        if (error && streams->is_default && !streams->list.count) {
            if (fall_back_to_clock(streams))
                return -EINVAL;
            error = add_event(streams, target, i, participant);
        }
        if (error)
            return log_failure(error, "cannot sample %s (%s): %s", event->name, strerror(-error),
                               advice_on(event, error, streams->per_cpu));
    }
    return 0;
}

void sample_streams_truncate(struct sample_streams *streams, size_t count)
{
    while (streams->list.count > count) {
        const struct sample_stream *stream = &streams->list.items[--streams->list.count];

        if (stream->fd >= 0)
            close(stream->fd);
        if (stream->leader_fd >= 0)
            close(stream->leader_fd);
    }
}

void sample_streams_enable(const struct sample_streams *streams, bool enable)
{
    vector_for_each (stream, &streams->list)
        ioctl(stream->leader_fd >= 0 ? stream->leader_fd : stream->fd,
              enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void sample_streams_vary(struct sample_streams *streams)
{
    vector_for_each (stream, &streams->list) {
        const struct pmu_event *event = &streams->events.list[stream->event];
        const struct sample_plan *plan = &streams->plans[stream->event];

        if (!plan->redrawn || stream->samples_since_draw < SAMPLES_PER_DRAW)
            continue;
        bool for_ibs = sample_plan_uses_ibs(event, &event->variants[stream->variant].attr);
        uint64_t period = sample_plan_draw(plan, for_ibs, &streams->random_state);
        ioctl(stream->fd, PERF_EVENT_IOC_PERIOD, &period);
        stream->samples_since_draw = 0;
    }
}

static bool traps_afterwards(const struct pmu_event *event UNUSED)
{
#if defined(__x86_64__)
    return event->nature == NATURE_WATCHPOINT && event->variants[0].attr.bp_type != HW_BREAKPOINT_X;
#else
    return false;
#endif
}

struct profile_event sample_streams_describe(const struct sample_streams *streams, size_t index)
{
    const struct pmu_event *event = &streams->events.list[index];
    const struct sample_plan *plan = &streams->plans[index];
    bool is_ibs = sample_plan_uses_ibs(event, &event->variants[0].attr);
    uint64_t precise = 3;

    for (size_t i = 0; i < event->variant_count; i++)
        if (streams->settled[index][i] || i == 0)
            precise = MIN(precise, (uint64_t)event->variants[i].attr.precise_ip);
    bool one_level = event->user_only || event->kernel_only;
    bool filtered = event->is_memory || (one_level && (is_ibs || event->nature == NATURE_CLOCK));
    return (struct profile_event){
        .name = event->name,
        .mechanism = is_ibs    ? "IBS"
                     : precise ? "PEBS"
                               : "none",
        .precise = event->is_ibs ? 2 : precise,
        .nature = event->nature,
        .flags = (plan->fixed ? PROFILE_FIXED_PERIOD : 0) |
                 (event->is_memory ? PROFILE_MEMORY : 0) |
                 (streams->per_cpu ? PROFILE_PER_CPU : 0) | (filtered ? PROFILE_FILTERED : 0) |
                 (traps_afterwards(event) ? PROFILE_ONE_LATE : 0),
        .period = plan->period,
        .frequency = plan->frequency,
        .min_latency = event->min_latency,
    };
}

struct perf_reading sample_streams_read(const struct sample_streams *streams, size_t event)
{
    struct perf_reading sum = {0};

    vector_for_each (stream, &streams->list)
        if (stream->event == event)
            perf_add_reading(stream->fd, &sum);
    /* A thread's variants are all enabled all the time, and take turns as it moves between cores.
     */
    if (!streams->per_cpu)
        sum.enabled_ns /= streams->events.list[event].variant_count;
    return sum;
}
