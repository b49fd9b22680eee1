/* Which threads are counted, and who they are. */
#pragma once

#include "compat.bpf.h"
#include "count_tables.h"
#include "counted.h"

#define ROOT_PID_NAMESPACE 0xEFFFFFFCU
#define SERIAL_ATTEMPTS 8

const volatile __u32 scope;
const volatile __u32 pid_namespace;
const volatile __u64 cpus[COUNT_MAX_CPUS / 64];

volatile bool counting;
volatile __u64 cgroup_id;
volatile __u32 pid_at_exec; /* joins the family when it execs */
volatile __u32 pid_to_adopt;
__u32 adopted_threads;
volatile __u32 last_serial;
struct count_status status;

/* Events that can be open at once on one thread. */
enum level {
    LEVEL_SYSCALL,
    LEVEL_FAULT,
    LEVEL_SOFTIRQ,
    LEVEL_HARDIRQ,
    LEVEL_OFF_CPU,
    LEVELS
};

struct frame {
    __u64 start_ns; /* 0 while closed */
    __u64 accounted_ns;
    struct count_key key;
    __u32 histogram;
};

struct thread {
    __u32 serial;
    __u64 accounted_ns; /* the sum of its closed frames, so that nested time counts once */
    struct frame frames[LEVELS];
};

/*
 * By the address of the task, which survives an exec from a thread. Task storage would do, but
 * before 6.2 it fails in an interrupt that lands inside another use of it.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, struct thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct count_identity);
} identities SEC(".maps");

static __always_inline struct thread *find_thread(struct task_struct *task)
{
    __u64 address = (__u64)task;

    return bpf_map_lookup_elem(&threads, &address);
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
    return pid_namespace == ROOT_PID_NAMESPACE ? TASK_FIELD(task, tgid)
                                               : task_pid_in(task, pid_namespace);
}

static __always_inline __u64 cgroup_id_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

static __noinline void identify(struct task_struct *task, struct count_identity *identity)
{
    struct task_struct *leader = TASK_FIELD(task, group_leader);
    struct task_struct___counted *counted = (void *)task;
    __u32 tgid = TASK_FIELD(task, tgid);
    __u32 pid = TASK_FIELD(task, pid);

    /* An exec from a thread hands the leader's start time on. All idle tasks are process 0. */
    identity->process = tgid ? TASK_FIELD(leader, start_time) ^ (__u64)tgid << 42 : 0;
    identity->cgroup_id = cgroup_id_of(task);
    identity->pid = visible_pid(task);
    identity->tid = pid_namespace == ROOT_PID_NAMESPACE ? pid : task_tid_in(task, pid_namespace);
    identity->exec_count = TASK_FIELD(counted, self_exec_id);
    identity->is_leader = pid == tgid;
    bpf_probe_read_kernel_str(identity->comm, TASK_COMM_LEN, task->comm);
    bpf_probe_read_kernel_str(identity->leader_comm, TASK_COMM_LEN, leader->comm);
}

/* A number may be taken: two CPUs can read the same one, and they wrap after months. */
static __always_inline __u32 register_identity(struct task_struct *task)
{
    struct count_identity identity = {};

    identify(task, &identity);
    for (int attempt = 0; attempt < SERIAL_ATTEMPTS; attempt++) {
        atomic_add(&last_serial, 1);
        __u32 serial = last_serial;

        if (serial && !bpf_map_update_elem(&identities, &serial, &identity, BPF_NOEXIST))
            return serial;
    }
    return 0;
}

static __noinline void adopt(struct task_struct *task)
{
    __u64 address = (__u64)task;
    struct thread thread = {.serial = register_identity(task)};

    if (thread.serial && !bpf_map_update_elem(&threads, &address, &thread, BPF_NOEXIST))
        return;
    if (thread.serial)
        bpf_map_delete_elem(&identities, &thread.serial);
    /* An interrupt may have adopted the task in the meantime. */
    if (!find_thread(task))
        atomic_add(&status.dropped_threads, 1);
}

static __always_inline struct thread *find_or_adopt(struct task_struct *task)
{
    struct thread *thread = find_thread(task);

    if (thread)
        return thread;
    adopt(task);
    return find_thread(task);
}

static __always_inline void bury(struct task_struct *task, struct thread *thread)
{
    __u64 address = (__u64)task;
    struct count_identity *identity = bpf_map_lookup_elem(&identities, &thread->serial);

    bpf_map_delete_elem(&threads, &address);
    if (identity) {
        identity->cgroup_id = cgroup_id_of(task);
        identity->is_dead = 1;
    }
    atomic_add(&status.deaths, 1);
}

static __always_inline bool on_chosen_cpu(void)
{
    __u32 cpu = bpf_get_smp_processor_id() % COUNT_MAX_CPUS;

    return cpus[cpu / 64] >> (cpu % 64) & 1;
}

static __always_inline bool is_counted_cgroup(__u64 id)
{
    return id == cgroup_id;
}

/* The running thread, if it is counted. */
static __always_inline struct thread *counted_thread(struct task_struct *task)
{
    if (!counting)
        return NULL;
    if (scope == COUNT_SCOPE_FAMILY)
        return find_thread(task);
    if (scope == COUNT_SCOPE_CPUS && !on_chosen_cpu())
        return NULL;
    if (scope == COUNT_SCOPE_CGROUP &&
        (!TASK_FIELD(task, pid) || !task_under_cgroup(task, is_counted_cgroup)))
        return NULL;
    /* A task in its last switch must not come back: its address is about to be reused. */
    return task_state(task) == TASK_DEAD ? find_thread(task) : find_or_adopt(task);
}
