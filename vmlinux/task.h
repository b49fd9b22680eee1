/* Tasks, their ids and their cgroups. Other fields can be declared in a task_struct___NAME. */
#pragma once

#include "types.h"

#define TASK_COMM_LEN 16
#define TASK_STOPPED_BIT 0x4
#define TASK_TRACED_BIT 0x8
#define TASK_DEAD 0x80
#define TASK_FROZEN 0x8000
#define PF_EXITING 0x4
#define PF_WQ_WORKER 0x20
#define PF_FORKNOEXEC 0x40
#define PF_FROZEN 0x00010000 /* until TASK_FROZEN came; later a flag of a kernel thread */
#define PF_KTHREAD 0x00200000
#define PF_NO_SETAFFINITY 0x04000000

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct kernfs_node {
    const char *name;
    __u64 id;
} KERNEL_TYPE;

struct cgroup;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
} KERNEL_TYPE;

struct css_set {
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct task_group {
    struct cgroup_subsys_state css;
} KERNEL_TYPE;

struct cfs_rq {
    void *rq;
    int throttle_count;
    struct task_group *tg;
} KERNEL_TYPE;

struct sched_entity {
    struct sched_entity *parent;
    struct cfs_rq *cfs_rq;
} KERNEL_TYPE;

struct thread_info {
    unsigned long flags;
    __u32 status;
    __u32 cpu;
} KERNEL_TYPE;

struct mm_struct;
struct sched_dl_entity;

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    void *stack;
    unsigned int flags;
    int on_cpu;
    int prio;
    struct sched_entity se;
    struct task_group *sched_task_group;
    bool throttled;
    struct sched_dl_entity *dl_server;
    int nr_cpus_allowed;
    unsigned long numa_faults_locality[3];
    struct mm_struct *mm;
    unsigned long jobctl;
    int pid;
    int tgid;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    void *worker_private;
    __u64 start_time;
    char comm[TASK_COMM_LEN];
    struct css_set *cgroups;
} KERNEL_TYPE;
