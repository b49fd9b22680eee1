/* The cgroup file system: a cgroup's id, and the CPU quota that holds for a task. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The id of a version 2 cgroup, by path or relative to the mount. 0 if there is no such cgroup. */
uint64_t cgroup_find(const char *path);
/* The same, and logs why there is none. */
int cgroup_require(const char *path, uint64_t *id);

/* The tightest quota of a task's cgroup and its parents. */
struct cgroup_quota {
    int64_t percent; /* of one CPU; 0: none */
    uint64_t id;     /* of the cgroup that has it */
    char file[PATH_MAX + 32];
    bool parents_are_hidden; /* by a cgroup namespace or a container's mount */
};

/*
 * `task_folder` is the task's folder in procfs. `root` is "", or a copy of the host's files.
 * Returns false if the CPU controller cannot be seen.
 */
bool cgroup_read_quota(const char *root, const char *task_folder, struct cgroup_quota *quota);
