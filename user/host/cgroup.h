/* The cgroup file system: ids, membership and CPU quotas. An id is the inode of a cgroup's folder.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The id of a version 2 cgroup, by path or relative to the mount. 0 if there is no such cgroup. */
uint64_t cgroup_find_id(const char *path);
/* The same, and logs why there is none. */
int cgroup_id_of(const char *path, uint64_t *id);
/* Whether the process is in that cgroup, or below it. */
bool cgroup_holds(uint64_t id, pid_t pid);

/*
 * The path of a task's cgroup; "/" for the root. Where version 1 has the controllers, it is the one
 * that Slurm or a container runtime would have set. Returns false if the task has ended.
 */
bool cgroup_path_of_task(pid_t tid, char path[PATH_MAX]);
/* Searches the version 2 tree. */
bool cgroup_path_of_id(uint64_t id, char path[PATH_MAX]);

/* The tightest quota of a task's cgroup and its parents. */
struct cgroup_quota {
    int64_t percent; /* of one CPU; 0: none */
    uint64_t id;     /* of the cgroup that has it */
    char file[PATH_MAX + 64];
    bool parents_are_hidden; /* by a cgroup namespace or a container's mount */
};

/*
 * `task_folder` is the task's folder in procfs. `root` is "", or a copy of the host's files.
 * Returns false if the CPU controller cannot be seen.
 */
bool cgroup_read_quota(const char *root, const char *task_folder, struct cgroup_quota *quota);
