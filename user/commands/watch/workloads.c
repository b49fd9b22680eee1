#include "commands/watch/workloads.h"

#include "base/clock.h"
#include "host/cgroup.h"

/* A running process can be moved to another cgroup. */
#define KEEP_NS (10 * NS_PER_SECOND)
#define MAX_KEPT 2048

struct process_key {
    uint64_t process_id;
    uint64_t cgroup_id;
};

void workloads_init(struct workloads *workloads)
{
    *workloads = (struct workloads){.by_process = MAP_OF(struct process_key, struct workload),
                                    .by_cgroup = MAP_OF(uint64_t, struct workload)};
}

void workloads_free(struct workloads *workloads)
{
    map_free(&workloads->by_process);
    map_free(&workloads->by_cgroup);
}

struct workload workload_of_thread(uint32_t tid)
{
    char path[PATH_MAX];

    return workload_of_cgroup(tid && cgroup_path_of_task((pid_t)tid, path) ? path : "");
}

static struct workload find_by_cgroup(struct workloads *workloads, uint64_t id)
{
    char path[PATH_MAX];
    struct workload *kept = map_find(&workloads->by_cgroup, &id);

    if (kept)
        return *kept;
    struct workload workload = workload_of_cgroup(cgroup_path_of_id(id, path) ? path : "");

    if ((kept = map_insert(&workloads->by_cgroup, &id)))
        *kept = workload;
    return workload;
}

struct workload workloads_find(struct workloads *workloads, const struct counted_task *task)
{
    const struct process_key key = {task->process_id, task->cgroup_id};
    uint64_t now_ns = clock_now_ns();

    if (now_ns - workloads->cleared_ns > KEEP_NS || workloads->by_process.count >= MAX_KEPT) {
        workloads_free(workloads);
        workloads->cleared_ns = now_ns;
    }
    struct workload *kept = map_find(&workloads->by_process, &key);
    if (kept)
        return *kept;
    /* The number of a thread that has ended may be another's by now. */
    struct workload workload = workload_of_thread(task->has_ended ? 0 : task->tid);

    if (!workload.cgroup[0] && task->process_id != IDLE_PROCESS_ID)
        workload = find_by_cgroup(workloads, task->cgroup_id);
    if (workload.cgroup[0] && (kept = map_insert(&workloads->by_process, &key)))
        *kept = workload;
    return workload;
}
