/* What every BPF program needs: the kernel's types and features, and who a task is. */
#pragma once

#include "features.bpf.h"

#define MAX_PID_NAMESPACE_DEPTH 32
#define MAX_CGROUP_DEPTH 32
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* The number of `pid` in the namespace with this inode, or 0 where it has none. */
static __always_inline __u32 pid_number_in(struct pid *pid, __u32 namespace_inode)
{
    __u32 level = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);

    for (__u32 up = 0; up <= MAX_PID_NAMESPACE_DEPTH && up <= level; up++) {
        struct upid *upid =
            (void *)(numbers + (__u64)(level - up) * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(upid, ns, ns.inum) == namespace_inode)
            return BPF_CORE_READ(upid, nr);
        /* clang 19 would join the two limits into one, which Linux 6.1 cannot prove to be small. */
        barrier_var(level);
    }
    return 0;
}

static __always_inline __u32 task_tid_in(struct task_struct *task, __u32 namespace_inode)
{
    return pid_number_in(BPF_CORE_READ(task, thread_pid), namespace_inode);
}

static __always_inline __u32 task_pid_in(struct task_struct *task, __u32 namespace_inode)
{
    return pid_number_in(BPF_CORE_READ(task, group_leader, thread_pid), namespace_inode);
}

/* Whether the task is in a version 2 cgroup whose id is wanted, or below one. */
static __always_inline bool task_under_cgroup(struct task_struct *task, bool (*is_wanted)(__u64 id))
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (is_wanted(BPF_CORE_READ(cgroup, kn, id)))
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

/* Whether the task's current syscall uses the 32-bit table. */
static __always_inline bool task_in_compat_syscall(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
    return TASK_FIELD(task, thread_info.status) & 0x2; /* TS_COMPAT */
#else
    return TASK_FIELD(task, thread_info.flags) & 1UL << 22; /* TIF_32BIT */
#endif
}
