/*
 * Once a process's main thread has called pthread_exit, /proc/PID has no maps, fd, root, exe or ns,
 * and perf events refuse the pid. /proc/TID of any other thread has them all.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The id to use for those: `pid` while the main thread lives, and also when no thread does. */
pid_t live_thread_of(pid_t pid);
bool live_thread_has_exited(pid_t tid);
