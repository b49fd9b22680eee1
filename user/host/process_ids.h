/* What procfs says of a process's place among others, and in its namespaces. Nothing is logged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_ids {
    pid_t parent;
    pid_t inner;    /* its id in its own pid namespace */
    bool is_nested; /* that namespace lies below ours */
};

/* Takes a thread's id too. Returns 0 or a negative errno. */
int process_ids_read(pid_t pid, struct process_ids *ids);

/* Whether /proc is mounted, and numbers processes as our pid namespace does. */
bool process_ids_match_procfs(void);

/* The inode of our pid namespace, by which BPF programs know it. 0 without /proc. */
uint32_t process_own_pid_namespace(void);

/* What our CLOCK_MONOTONIC reads beyond that of BPF programs, in a time namespace. */
int64_t process_own_clock_offset_ns(void);
/* What its CLOCK_MONOTONIC reads beyond ours, in a time namespace. 0 if it has ended. */
int64_t process_clock_offset_ns(pid_t pid);

/*
 * Calls `visit` for each entry of a folder that is a number, until it returns a negative errno.
 * Returns that, the folder's error, or 0.
 */
int process_each_number(const char *path, int (*visit)(void *context, int folder, int number),
                        void *context);
