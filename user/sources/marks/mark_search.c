#include "sources/marks/mark_search.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/vector.h"
#include "host/live_thread.h"
#include "host/process_ids.h"
#include "whylat/mark_layout.h"

/* The most searches that pass between two looks at a process. */
#define MAX_PAUSE_OF_TARGET 2
#define MAX_PAUSE_ON_HOST 64
#define MAX_ANCESTORS 256

struct seen_process {
    uint64_t round; /* in which it was last listed */
    uint64_t next_look;
    uint64_t pause;
    pid_t parent;
    bool is_target;
};

struct look {
    struct mark_search *search;
    pid_t pid;
    int error; /* of the callback */
};

void mark_search_init(struct mark_search *search, bool whole_host, mark_region_fn on_region,
                      void *context)
{
    *search =
        (struct mark_search){whole_host, on_region, context, MAP_OF(pid_t, struct seen_process), 0};
}

void mark_search_free(struct mark_search *search)
{
    map_free(&search->processes);
}

int mark_search_open_region(int folder, int number)
{
    char name[16];
    char target[64] = "";

    snprintf(name, sizeof(name), "%d", number);
    if (readlinkat(folder, name, target, sizeof(target) - 1) < 0)
        return -errno;
    if (!text_equal(target, "/memfd:" WHYLAT_REGION_NAME " (deleted)"))
        return -ENOENT;
    int file = openat(folder, name, O_PATH | O_CLOEXEC);
    return file < 0 ? -errno : file;
}

static int look_at_descriptor(void *context, int folder, int number)
{
    struct look *look = context;
    int file = mark_search_open_region(folder, number);

    if (file < 0)
        return file == -EACCES ? file : 0;
    look->error = look->search->on_region(look->search->context, look->pid, file);
    close(file);
    return look->error;
}

static int look_at_process(struct look *look)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd", live_thread_of(look->pid));
    return process_each_number(path, look_at_descriptor, look);
}

int mark_search_add(struct mark_search *search, pid_t pid)
{
    struct seen_process *process = map_insert(&search->processes, &pid);

    if (!process)
        return -ENOMEM;
    *process = (struct seen_process){.round = search->round, .is_target = true};
    return look_at_process(&(struct look){search, pid, 0});
}

static int list_process(void *context, int folder UNUSED, int pid)
{
    struct mark_search *search = context;
    bool is_new = !map_find(&search->processes, &pid);
    struct seen_process *process = map_insert(&search->processes, &pid);
    struct process_ids ids;

    if (!process)
        return -ENOMEM;
    if (is_new && !search->whole_host && !process_ids_read(pid, &ids))
        process->parent = ids.parent;
    process->round = search->round;
    return 0;
}

static bool descends_from_target(const struct mark_search *search,
                                 const struct seen_process *process)
{
    for (int depth = 0; process && depth < MAX_ANCESTORS; depth++) {
        if (process->is_target)
            return true;
        process = map_find(&search->processes, &process->parent);
    }
    return false;
}

static int look_if_due(struct mark_search *search, pid_t pid, struct seen_process *process)
{
    struct look look = {search, pid, 0};

    process->is_target = descends_from_target(search, process);
    if (!(process->is_target || search->whole_host) || search->round < process->next_look ||
        pid == getpid())
        return 0;
    process->pause =
        CLAMP(2 * process->pause, 1U, process->is_target ? MAX_PAUSE_OF_TARGET : MAX_PAUSE_ON_HOST);
    process->next_look = search->round + process->pause;
    look_at_process(&look); /* it may have ended, or belong to another user */
    return look.error;
}

int mark_search_run(struct mark_search *search)
{
    VECTOR(pid_t) ended = {0};
    size_t cursor = 0;
    const void *key = NULL;

    search->round++;
    int error = process_each_number("/proc", list_process, search);
    for (struct seen_process *process;
         !error && (process = map_next(&search->processes, &cursor, &key));) {
        pid_t pid = *(const pid_t *)key;

        error = process->round == search->round ? look_if_due(search, pid, process)
                                                : vector_push(&ended, pid);
    }
    vector_for_each (pid, &ended)
        map_remove(&search->processes, pid);
    vector_free(&ended);
    return error;
}
