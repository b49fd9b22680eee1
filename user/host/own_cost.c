#include "host/own_cost.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/process_ids.h"
#include "host/small_file.h"

#define RUN_TIME_KEY "run_time_ns:"

uint64_t own_resident_bytes(void)
{
    char text[128];

    small_file_text(text, sizeof(text), "/proc/self/statm");
    return strtoull(text + strcspn(text, " "), NULL, 10) * (uint64_t)getpagesize();
}

static int add_run_time(void *total, UNUSED int folder, int fd)
{
    char text[512];

    small_file_text(text, sizeof(text), "/proc/self/fdinfo/%d", fd);
    const char *line = strstr(text, RUN_TIME_KEY);
    if (line)
        *(uint64_t *)total += strtoull(line + strlen(RUN_TIME_KEY), NULL, 10);
    return 0;
}

uint64_t own_bpf_run_ns(void)
{
    uint64_t total = 0;

    process_each_number("/proc/self/fdinfo", add_run_time, &total);
    return total;
}
