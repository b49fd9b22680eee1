#include "sources/spans/fault_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host/perf_event.h"
#include "span_record.h"
#include "spans.skel.h"

static int add_one(struct fault_events *events, const struct bpf_program *program, uint64_t config,
                   pid_t tid, int cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
    };

    if (vector_reserve(&events->fds, events->fds.count + 1))
        return -ENOMEM;
    int fd = perf_event_open(attributes, tid, cpu, -1);
    if (fd < 0)
        return fd;
    events->fds.items[events->fds.count++] = fd;
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) ? -errno : 0;
}

int fault_events_add(struct fault_events *events, const struct spans_bpf *skeleton, pid_t tid,
                     int cpu)
{
    /* The ends first, so that no fault is opened that nothing closes. */
    int error =
        add_one(events, skeleton->progs.fault_ended_minor, PERF_COUNT_SW_PAGE_FAULTS_MIN, tid, cpu);

    if (!error)
        error = add_one(events, skeleton->progs.fault_ended_major, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
                        tid, cpu);
    if (!error)
        error = add_one(events, skeleton->progs.fault_started, PERF_COUNT_SW_PAGE_FAULTS, tid, cpu);
    return error;
}

void fault_events_close(struct fault_events *events)
{
    vector_for_each (fd, &events->fds)
        close(*fd);
    vector_free(&events->fds);
}
