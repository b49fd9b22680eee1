#include "host/process_sleep.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "host/process_ids.h"
#include "host/small_file.h"

#define NAP_NS (20 * NS_PER_US)

char process_thread_state(pid_t tid)
{
    char stat[128];

    small_file_text(stat, sizeof(stat), "/proc/%d/task/%d/stat", tid, tid);
    const char *name_end = strrchr(stat, ')');
    return (char)(name_end && name_end[1] ? name_end[2] : 0);
}

static int check_thread(UNUSED void *context, UNUSED int folder, int tid)
{
    char state = process_thread_state(tid);

    return state == 'R' || state == 'D' ? -EBUSY : 0;
}

void process_await_sleep(pid_t pid, uint64_t patience_ns)
{
    uint64_t deadline_ns = clock_now_ns() + patience_ns;
    char folder[64];

    snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
    while (process_each_number(folder, check_thread, NULL) == -EBUSY &&
           clock_now_ns() < deadline_ns)
        clock_sleep_ns(NAP_NS);
}
