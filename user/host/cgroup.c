#include "host/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "host/small_file.h"

uint64_t cgroup_find_id(const char *path)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};

    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        char full[PATH_MAX];
        struct statfs filesystem;
        struct stat status;

        snprintf(full, sizeof(full), "%s%s", roots[i], path);
        if (statfs(full, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC &&
            stat(full, &status) == 0 && S_ISDIR(status.st_mode))
            return status.st_ino;
    }
    return 0;
}

int cgroup_id_of(const char *path, uint64_t *id)
{
    *id = cgroup_find_id(path);
    if (*id)
        return 0;
    return log_failure(-ENOENT,
                       "'%s' is not a version 2 cgroup; give a folder under /sys/fs/cgroup, as "
                       "the line '0::' of /proc/PID/cgroup names it",
                       path);
}

bool cgroup_holds(uint64_t id, pid_t pid)
{
    char lines[2 * PATH_MAX] = "\n";

    small_file_text(lines + 1, sizeof(lines) - 1, "/proc/%d/cgroup", pid);
    char *line = strstr(lines, "\n0::");
    if (!line || !id)
        return false;
    char *path = line + strlen("\n0::");
    for (char *end = strchrnul(path, '\n'); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (cgroup_find_id(path) == id)
            return true;
    }
    return false;
}
