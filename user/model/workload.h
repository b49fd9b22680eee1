/* What a process belongs to, as the path of its cgroup tells. A field that does not apply is "". */
#pragma once

#define WORKLOAD_CGROUP_SIZE 256

struct workload {
    char cgroup[WORKLOAD_CGROUP_SIZE]; /* it ends at the job or the container, if there is one */
    char container_id[13];             /* the first 12 digits, as the runtimes list it */
    char pod_uid[37];
    char slurm_job[24]; /* the job's id, or its SLUID from Slurm 26.05 on */
};

struct workload workload_of_cgroup(const char *path);
