#include "host/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_event_open(struct perf_event_attr attributes, pid_t tid, int cpu, int leader)
{
    attributes.size = sizeof(attributes);
    long fd = syscall(SYS_perf_event_open, &attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}
