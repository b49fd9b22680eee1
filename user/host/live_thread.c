#include "host/live_thread.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "host/process_ids.h"

bool live_thread_has_exited(pid_t tid)
{
    char path[64];
    char target = 0;

    snprintf(path, sizeof(path), "/proc/%d/exe", tid);
    return readlink(path, &target, 1) < 0 && errno == ENOENT;
}

static int take_if_alive(void *found, int folder UNUSED, int tid)
{
    if (live_thread_has_exited(tid))
        return 0;
    *(pid_t *)found = tid;
    return -EEXIST;
}

pid_t live_thread_of(pid_t pid)
{
    char path[64];

    if (live_thread_has_exited(pid)) {
        snprintf(path, sizeof(path), "/proc/%d/task", pid);
        process_each_number(path, take_if_alive, &pid);
    }
    return pid;
}
