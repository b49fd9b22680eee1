#include "host/thread_map.h"

#include <stdio.h>

#include "base/macros.h"
#include "host/process_ids.h"

#define MAX_REMEMBERED 65536

static void remember(struct thread_map *threads, uint32_t inner, uint32_t outer)
{
    uint32_t *slot = map_insert(&threads->outer_by_inner, &inner);

    if (slot)
        *slot = outer;
}

void thread_map_init(struct thread_map *threads, pid_t pid, uint32_t inner_pid)
{
    struct process_ids ids;

    *threads = (struct thread_map){.pid = pid, .outer_by_inner = MAP_OF(uint32_t, uint32_t)};
    threads->is_nested = process_ids_read(pid, &ids) ? inner_pid != (uint32_t)pid : ids.is_nested;
    if (threads->is_nested)
        remember(threads, inner_pid, (uint32_t)pid);
}

void thread_map_free(struct thread_map *threads)
{
    map_free(&threads->outer_by_inner);
}

static int learn_thread(void *context, int folder UNUSED, int tid)
{
    struct process_ids ids;

    if (!process_ids_read(tid, &ids))
        remember(context, (uint32_t)ids.inner, (uint32_t)tid);
    return 0;
}

void thread_map_refresh(struct thread_map *threads)
{
    char path[64];

    if (!threads->is_nested)
        return;
    if (threads->outer_by_inner.count > MAX_REMEMBERED)
        map_free(&threads->outer_by_inner);
    snprintf(path, sizeof(path), "/proc/%d/task", threads->pid);
    process_each_number(path, learn_thread, threads);
}

uint32_t thread_map_outer(const struct thread_map *threads, uint32_t inner)
{
    if (!threads->is_nested)
        return inner;
    const uint32_t *outer = map_find(&threads->outer_by_inner, &inner);
    return outer ? *outer : 0;
}
