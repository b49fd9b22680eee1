#include "host/process_ids.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "host/live_thread.h"
#include "host/small_file.h"

int process_ids_read(pid_t pid, struct process_ids *ids)
{
    char path[64];
    char *line = NULL;
    size_t size = 0;
    int error = -ESRCH;

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    FILE *status = fopen(path, "re");
    if (!status)
        return -errno;
    *ids = (struct process_ids){.inner = pid};
    while (getline(&line, &size, status) > 0) {
        const char *last_field = strrchr(line, '\t');

        if (last_field && text_starts_with(line, "PPid:")) {
            ids->parent = (pid_t)strtol(last_field, NULL, 10);
            error = 0;
        } else if (last_field && text_starts_with(line, "NSpid:")) {
            ids->inner = (pid_t)strtol(last_field, NULL, 10);
            ids->is_nested = last_field != strchr(line, '\t');
            break;
        }
    }
    free(line);
    fclose(status);
    return error;
}

bool process_ids_match_procfs(void)
{
    char self[16] = "";

    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

static int read_monotonic_offset(const char *process, uint64_t *offset_ns)
{
    static const char label[] = "monotonic";
    char text[256];
    char *rest = NULL;
    int error = small_file_text(text, sizeof(text), "/proc/%s/timens_offsets", process);

    if (error || !text_starts_with(text, label))
        return error ?: -ESRCH;
    *offset_ns = (uint64_t)strtoll(text + strlen(label), &rest, 10) * NS_PER_SECOND;
    *offset_ns += strtoull(rest, NULL, 10);
    return 0;
}

uint32_t process_own_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) ? 0 : (uint32_t)status.st_ino;
}

int64_t process_own_clock_offset_ns(void)
{
    uint64_t ours = 0;

    return read_monotonic_offset("self", &ours) ? 0 : (int64_t)ours;
}

int64_t process_clock_offset_ns(pid_t pid)
{
    char process[16];
    uint64_t theirs = 0;

    snprintf(process, sizeof(process), "%d", live_thread_of(pid));
    if (read_monotonic_offset(process, &theirs))
        return 0;
    return (int64_t)theirs - process_own_clock_offset_ns();
}

int process_each_number(const char *path, int (*visit)(void *context, int folder, int number),
                        void *context)
{
    DIR *folder = opendir(path);
    int error = 0;

    if (!folder)
        return -errno;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        uint64_t number = 0;

        if (!parse_unsigned(entry->d_name, &number) && number <= INT_MAX)
            error = visit(context, dirfd(folder), (int)number);
    }
    closedir(folder);
    return error;
}
