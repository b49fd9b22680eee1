/* Deciding which threads are traced. */
#pragma once

#include "spans/emit.bpf.h"

#define NOT_A_TARGET (-1)

static __always_inline __u32 visible_tid(struct task_struct *task)
{
    return settings.in_root_namespace ? (__u32)TASK_FIELD(task, pid)
                                      : task_tid_in(task, settings.pid_namespace);
}

/* Negative if the task entered the kernel by a fault or an interrupt. */
static __always_inline int syscall_in_progress(struct task_struct *task)
{
    return syscall_in(task_registers(task));
}

/* Global, so that the verifier walks its loops once and not once per caller's state. */
int under_target_cgroup(__u64 task);

static __always_inline int target_participant(struct task_struct *task)
{
    __u32 *participant = NULL;

    if (targets.has_threads)
        participant = bpf_map_lookup_elem(&participant_of,
                                          &(struct target_key){visible_tid(task), TARGET_THREAD});
    if (!participant && targets.has_processes)
        participant = bpf_map_lookup_elem(&participant_of,
                                          &(struct target_key){visible_pid(task), TARGET_PROCESS});
    if (!participant && targets.has_cpus && !(TASK_FIELD(task, flags) & PF_KTHREAD) &&
        visible_pid(task) != settings.own_pid)
        participant = bpf_map_lookup_elem(
            &participant_of, &(struct target_key){bpf_get_smp_processor_id(), TARGET_CPU});
    if (participant)
        return *participant % SPAN_PARTICIPANTS;
    if (!targets.has_cgroups)
        return NOT_A_TARGET;
    return under_target_cgroup(address_of(task)) ? 0 : NOT_A_TARGET;
}

/* Sets who runs on this CPU, and keeps what a traced thread was in the middle of. */
static __always_inline void identify_running(struct cpu_state *here, struct task_struct *task)
{
    int participant = target_participant(task);

    here->generation = targets.generation;
    here->occupant = task;
    if (participant == NOT_A_TARGET) {
        here->running = (struct activity){0};
    } else {
        here->running.tid = visible_tid(task);
        here->running.participant = participant;
    }
    struct cpu_board *board = settings.log_sizes[LOG_SAMPLES] ? this_board() : NULL;
    if (board)
        board->running_tid = here->running.tid;
}

static __always_inline bool knows_running(const struct cpu_state *here, struct task_struct *task)
{
    return here->generation == targets.generation && here->occupant == task;
}

/*
 * As this_cpu(), for programs that ask who is running: a target may have been added meanwhile, and
 * some kernels run no program on behalf of certain tasks, not even when they leave the CPU.
 */
int refresh_running(void);

static __always_inline struct cpu_state *cpu_of_current(struct task_struct *task)
{
    struct cpu_state *here = this_cpu();

    if (here && !knows_running(here, task))
        refresh_running();
    return here;
}

static __always_inline struct cpu_state *current_cpu(void)
{
    return cpu_of_current((struct task_struct *)bpf_get_current_task());
}
