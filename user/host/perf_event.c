#include "host/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/small_file.h"

int perf_event_open(struct perf_event_attr attributes, pid_t tid, int cpu, int leader)
{
    attributes.size = sizeof(attributes);
    long fd = syscall(SYS_perf_event_open, &attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

const char *perf_event_refusal(int error)
{
    int64_t paranoid = 0;

    if (error != -EACCES && error != -EPERM)
        return NULL;
    small_file_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
    /* Debian sets 3 and Ubuntu 4, and their kernels then take no notice of CAP_PERFMON. */
    if (error == -EACCES && paranoid > 2)
        return "kernel.perf_event_paranoid is above 2, so this kernel gives perf events only to "
               "CAP_SYS_ADMIN: run it with sudo, or 'sudo sysctl kernel.perf_event_paranoid=2'";
    return "perf events need root or CAP_PERFMON, and in a container a seccomp profile that allows "
           "perf_event_open";
}
