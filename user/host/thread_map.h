/* Translates the thread ids that a process sees for itself into those of our pid namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/map.h"

struct thread_map {
    pid_t pid;
    bool is_nested;
    struct map outer_by_inner;
};

/* `inner_pid` is what the process calls itself; it serves if the process has ended. */
void thread_map_init(struct thread_map *threads, pid_t pid, uint32_t inner_pid);
void thread_map_free(struct thread_map *threads);

/* Learns the threads that are alive now. Those that have ended stay known. */
void thread_map_refresh(struct thread_map *threads);
/* 0 for a thread that no refresh has seen. */
uint32_t thread_map_outer(const struct thread_map *threads, uint32_t inner);
