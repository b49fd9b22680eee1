#include "host/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/text.h"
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

uint64_t cgroup_find_id(const char *path)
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

int cgroup_id_of(const char *path, uint64_t *id)
{
    *id = cgroup_find_id(path);
    if (*id)
        return 0;
    return log_failure(-ENOENT,
                       "'%s' is not a version 2 cgroup; give a folder under " MOUNT ", as the line "
                       "'0::' of /proc/PID/cgroup names it",
                       path);
}

/* A task's cgroup for a version 1 controller, or with "" its version 2 cgroup. The root is "". */
static bool find_membership(const char *memberships, const char *wanted, char path[PATH_MAX])
{
    char text[2 * PATH_MAX];
    char *rest = text;

    text_copy(text, sizeof(text), memberships);
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");

        for (char *controller; line && (controller = strsep(&controllers, ","));) {
            if (text_equal(controller, wanted)) {
                text_copy(path, PATH_MAX, text_equal(line, "/") ? "" : line);
                return true;
            }
        }
    }
    return false;
}

static bool read_membership(const char *task_folder, const char *wanted, char path[PATH_MAX])
{
    char text[2 * PATH_MAX];

    small_file_text(text, sizeof(text), "%s/cgroup", task_folder);
    return find_membership(text, wanted, path);
}

/* Returns false at the root. */
static bool step_to_parent(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    return slash;
}

static bool is_version_2_mounted(void)
{
    struct statfs filesystem;

    return !statfs(MOUNT, &filesystem) && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

typedef bool cgroup_test(const char *path, uint64_t id, uint64_t wanted);

static bool has_id(const char *path, uint64_t id, uint64_t wanted)
{
    (void)path;
    return id == wanted;
}

static bool has_thread(const char *path, uint64_t id, uint64_t wanted)
{
    char text[sizeof(MOUNT "/cgroup.threads") + PATH_MAX];
    bool is_found = false;

    (void)id;
    snprintf(text, sizeof(text), MOUNT "%s/cgroup.threads", path);
    FILE *threads = fopen(text, "re");

    while (threads && !is_found && fgets(text, sizeof(text), threads))
        is_found = strtoull(text, NULL, 10) == wanted;
    if (threads)
        fclose(threads);
    return is_found;
}

/* Searches below `path`, which it extends in place. A listing has the ids, so no stat is needed. */
// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds it
static bool search_below(cgroup_test *matches, uint64_t wanted, char path[PATH_MAX])
{
    char folder[sizeof(MOUNT) + PATH_MAX];
    size_t length = strlen(path);
    bool is_found = false;

    snprintf(folder, sizeof(folder), MOUNT "%s", path);
    DIR *listing = opendir(folder);

    for (struct dirent *entry; listing && !is_found && (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, "..") || length + 1 + strlen(entry->d_name) >= PATH_MAX)
            continue;
        snprintf(path + length, PATH_MAX - length, "/%s", entry->d_name);
        is_found = matches(path, entry->d_ino, wanted) || search_below(matches, wanted, path);
    }
    if (listing)
        closedir(listing);
    return is_found;
}

/* Where this process's cgroup namespace begins, below the mount. "" if both begin at one place. */
static char namespace_root[PATH_MAX];

static bool leaves_namespace(const char *path)
{
    return text_equal(path, "/..") || text_starts_with(path, "/../");
}

/* The kernel does not tell it, so this looks for the folder that lists this process. */
static void find_namespace_root(void)
{
    char inside[PATH_MAX];
    char path[PATH_MAX] = "";

    if (inode_of("", "/proc/self/ns/cgroup") == ROOT_NAMESPACE_INODE || !is_version_2_mounted() ||
        !read_membership("/proc/self", "", inside) || !search_below(has_thread, getpid(), path) ||
        strlen(path) < strlen(inside))
        return;
    size_t length = strlen(path) - strlen(inside);

    if (text_equal(path + length, inside))
        text_copy(namespace_root, length + 1, path);
}

/*
 * Procfs gives a version 2 path from the reader's namespace, as in "/../../other". This makes it a
 * path below the mount, which can be the host's. What lies outside the mount stays as it is.
 */
static void rebase_on_mount(char path[PATH_MAX])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char whole[2 * PATH_MAX];
    const char *rest = path;

    pthread_once(&once, find_namespace_root);
    text_copy(whole, sizeof(whole), namespace_root);
    for (; leaves_namespace(rest); rest += strlen("/.."))
        if (!step_to_parent(whole))
            return;
    text_copy(whole + strlen(whole), PATH_MAX, rest);
    text_copy(path, PATH_MAX, whole);
}

bool cgroup_holds(uint64_t id, pid_t pid)
{
    char task_folder[32];
    char path[PATH_MAX];

    snprintf(task_folder, sizeof(task_folder), "/proc/%d", pid);
    if (!id || !read_membership(task_folder, "", path))
        return false;
    rebase_on_mount(path);
    while (cgroup_find_id(path) != id)
        if (!step_to_parent(path))
            return false;
    return true;
}

bool cgroup_path_of_task(pid_t tid, char path[PATH_MAX])
{
    static const char *const hierarchies[] = {"freezer", "cpuset", "", "name=systemd"};
    char task_folder[32];
    char text[2 * PATH_MAX];

    snprintf(task_folder, sizeof(task_folder), "/proc/%d", tid);
    if (small_file_text(text, sizeof(text), "%s/cgroup", task_folder))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
        if (!find_membership(text, hierarchies[i], path))
            continue;
        if (!*hierarchies[i])
            rebase_on_mount(path);
        if (*path)
            return true;
    }
    text_copy(path, PATH_MAX, "/");
    return true;
}

bool cgroup_path_of_id(uint64_t id, char path[PATH_MAX])
{
    if (!is_version_2_mounted())
        return false;
    text_copy(path, PATH_MAX, id == inode_of("", MOUNT) ? "/" : "");
    return *path || search_below(has_id, id, path);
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
    char path[PATH_MAX];
    bool is_version_2 = !read_membership(task_folder, "cpu", path);
    const char *mount = is_version_2 ? MOUNT : CPU_MOUNT;

    if ((is_version_2 && !read_membership(task_folder, "", path)) || !inode_of(root, mount))
        return false;
    if (is_version_2 && !*root)
        rebase_on_mount(path);
    *quota = (struct cgroup_quota){.parents_are_hidden = parents_are_hidden(root, is_version_2)};
    do {
        char group[sizeof(CPU_MOUNT) + PATH_MAX];

        snprintf(group, sizeof(group), "%s%s", mount, path);
        int64_t percent = percent_of(root, group, is_version_2);

        if (!percent || (quota->percent && percent >= quota->percent))
            continue;
        quota->percent = percent;
        quota->id = inode_of(root, group);
        snprintf(quota->file, sizeof(quota->file), "%s/%s", group,
                 is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
    } while (step_to_parent(path));
    return true;
}
