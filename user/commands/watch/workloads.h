/* Finds the workload of a task, and remembers it for a while. */
#pragma once

#include "model/task_counts.h"
#include "model/workload.h"

struct workloads {
    struct map by_process;
    struct map by_cgroup;
    uint64_t cleared_ns;
};

void workloads_init(struct workloads *workloads);
void workloads_free(struct workloads *workloads);
/* All fields are "" if the task has ended and its cgroup cannot be found. */
struct workload workloads_find(struct workloads *workloads, const struct counted_task *task);
/* Reads it afresh. All fields are "" if the thread has ended. */
struct workload workload_of_thread(uint32_t tid);

/* The first labels of the metrics by workload. */
#define WORKLOAD_LABELS(workload)                                                                  \
    (workload).cgroup, (workload).container_id, (workload).pod_uid, (workload).slurm_job
