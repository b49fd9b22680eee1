/* Version 2 cgroups. An id is the inode of the cgroup's folder, which is what BPF sees. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `path` is a folder, or lies under /sys/fs/cgroup. 0 if there is no such cgroup. */
uint64_t cgroup_find_id(const char *path);
/* The same, and logs a failure. */
int cgroup_id_of(const char *path, uint64_t *id);
/* Whether the process is in that cgroup, or below it. */
bool cgroup_holds(uint64_t id, pid_t pid);
