#include "host/cgroup.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/failure.h"
#include "host/small_file.h"

#define MOUNT "/sys/fs/cgroup"
#define CPU_MOUNT MOUNT "/cpu" /* of version 1 */
#define ROOT_NAMESPACE_INODE 0xEFFFFFFBU

/* A cgroup's id is the inode of its folder. 0 if the path does not exist. */
static uint64_t inode_of(const char *root, const char *path)
{
    char whole[2 * PATH_MAX];
    struct stat status;

    snprintf(whole, sizeof(whole), "%s%s", root, path);
    return stat(whole, &status) ? 0 : status.st_ino;
}

uint64_t cgroup_find(const char *path)
{
    static const char *const mounts[] = {"", MOUNT "/", MOUNT "/unified/"};

    for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
        char folder[PATH_MAX];
        struct statfs filesystem;

        snprintf(folder, sizeof(folder), "%s%s%s", mounts[i], path, *path ? "/" : "");
        if (statfs(folder, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC)
            return inode_of("", folder);
    }
    return 0;
}

int cgroup_require(const char *path, uint64_t *id)
{
    *id = cgroup_find(path);
    if (*id)
        return 0;
    return log_failure(-ENOENT,
                       "'%s' is not a version 2 cgroup; give a folder under " MOUNT ", as the line "
                       "'0::' of /proc/PID/cgroup names it",
                       path);
}

/* Takes the text of /proc/PID/cgroup apart. NULL if no line covers the CPU controller. */
static const char *cpu_cgroup_in(char *text, bool *is_version_2)
{
    const char *unified = NULL;

    *is_version_2 = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        if (!line)
            continue;
        if (!*controllers)
            unified = line;
        for (char *controller; (controller = strsep(&controllers, ","));)
            if (strcmp(controller, "cpu") == 0)
                return line;
    }
    *is_version_2 = true;
    return unified;
}

static int64_t percent_of(const char *root, const char *group, bool is_version_2)
{
    int64_t quota = 0;
    int64_t period = 0;

    if (is_version_2) {
        char text[64];
        char *rest = NULL;

        small_file_text(text, sizeof(text), "%s%s/cpu.max", root, group);
        quota = strtoll(text, &rest, 10);
        period = strtoll(rest, NULL, 10);
    } else {
        small_file_number(&quota, "%s%s/cpu.cfs_quota_us", root, group);
        small_file_number(&period, "%s%s/cpu.cfs_period_us", root, group);
    }
    return quota > 0 && period > 0 ? MAX(quota * 100 / period, 1) : 0;
}

/* A container sees its own cgroup as the root. The true root has other files than the rest. */
static bool parents_are_hidden(const char *root, bool is_version_2)
{
    uint64_t namespace = inode_of(root, "/proc/self/ns/cgroup");

    if (namespace && namespace != ROOT_NAMESPACE_INODE)
        return true;
    return is_version_2 ? inode_of(root, MOUNT "/cgroup.type")
                        : !inode_of(root, CPU_MOUNT "/release_agent");
}

bool cgroup_read_quota(const char *root, const char *task_folder, struct cgroup_quota *quota)
{
    char text[8192];
    char group[PATH_MAX];
    bool is_version_2 = false;

    small_file_text(text, sizeof(text), "%s/cgroup", task_folder);
    const char *path = cpu_cgroup_in(text, &is_version_2);
    const char *mount = is_version_2 ? MOUNT : CPU_MOUNT;

    if (!path || !inode_of(root, mount))
        return false;
    *quota = (struct cgroup_quota){.parents_are_hidden = parents_are_hidden(root, is_version_2)};
    snprintf(group, sizeof(group), "%s%s", mount, strcmp(path, "/") == 0 ? "" : path);
    for (; strlen(group) >= strlen(mount); *strrchr(group, '/') = '\0') {
        int64_t percent = percent_of(root, group, is_version_2);

        if (!percent || (quota->percent && percent >= quota->percent))
            continue;
        quota->percent = percent;
        quota->id = inode_of(root, group);
        snprintf(quota->file, sizeof(quota->file), "%s/%s", group,
                 is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
    }
    return true;
}
