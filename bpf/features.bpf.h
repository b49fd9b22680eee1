/*
 * One way to do each thing that kernels do differently. Each probes for a helper or a field, never
 * for a version, since distributions backport. libbpf settles the probes at load, and the verifier
 * drops the branch that is not taken.
 */
#pragma once

#include "registers.h"
#include "task.h"
#include "types.h"
#include "variants.h"

/* Tells bpf_tracing.h that pt_regs has the kernel's field names. */
#define __VMLINUX_H__

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define USUAL_STACK_BYTES 16384

#define HAS_HELPER(name)                                                                           \
    bpf_core_enum_value_exists(enum bpf_func_id___probed, BPF_FUNC_##name##___probed)

/*
 * Gives no value: before Linux 5.12 the verifier refuses a program with an atomic that does, even
 * in dead code. From clang 20 on, __sync_fetch_and_add() always makes one.
 */
#define atomic_add(pointer, amount) ((void)__atomic_fetch_add(pointer, amount, __ATOMIC_RELAXED))

/* Read its fields with TASK_FIELD() or BPF_CORE_READ(): before Linux 5.11 it is a bare address. */
static __always_inline struct task_struct *current_task(void)
{
    return HAS_HELPER(get_current_task_btf) ? bpf_get_current_task_btf()
                                            : (struct task_struct *)bpf_get_current_task();
}

/* A field of current_task(), or of a task that a tp_btf program was given. */
#define TASK_FIELD(task, field)                                                                    \
    (HAS_HELPER(get_current_task_btf) ? (task)->field : BPF_CORE_READ(task, field))

static __always_inline unsigned int task_state(struct task_struct *task)
{
    struct task_struct___old *old = (void *)task;

    return bpf_core_field_exists(task->__state) ? TASK_FIELD(task, __state)
                                                : (unsigned int)TASK_FIELD(old, state);
}

/* RHEL 9 has both fields, and never sets the one in thread_info. */
static __always_inline __u32 task_cpu(struct task_struct *task)
{
    struct task_struct___old *old = (void *)task;

    return bpf_core_field_exists(old->cpu) ? TASK_FIELD(old, cpu)
                                           : TASK_FIELD(task, thread_info.cpu);
}

/* For a task that a tp_btf program was given. The field is an int or a byte. */
static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro. */
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD(task, on_cpu);
}

/* The struct kthread of a kernel thread. Any address of a task will do. */
static __always_inline void *task_kthread(struct task_struct *task)
{
    struct task_struct___old *old = (void *)task;

    return bpf_core_field_exists(task->worker_private) ? BPF_CORE_READ(task, worker_private)
                                                       : BPF_CORE_READ(old, set_child_tid);
}

static __always_inline __u64 task_stack_bytes(struct task_struct *task)
{
    struct task_struct___mapped_stack *mapped = (void *)task;

    if (!bpf_core_field_exists(mapped->stack_vm_area))
        return USUAL_STACK_BYTES;
    struct vm_struct *area = BPF_CORE_READ(mapped, stack_vm_area);
    __u64 pages = BPF_CORE_READ(area, nr_pages);

    /* The size includes one guard page. The first idle task has no such area. */
    return pages ? BPF_CORE_READ(area, size) / (pages + 1) * pages : USUAL_STACK_BYTES;
}

/* Where the task's user registers were saved: the top of its kernel stack. Only an address. */
static __always_inline struct pt_regs *task_registers(struct task_struct *task)
{
    if (HAS_HELPER(task_pt_regs))
        return (struct pt_regs *)bpf_task_pt_regs(task);
    return (void *)((char *)BPF_CORE_READ(task, stack) + task_stack_bytes(task) -
                    bpf_core_type_size(struct pt_regs___kernel));
}

/* The syscall by which a task entered the kernel. Negative for a fault or an interrupt. */
static __always_inline int syscall_in(struct pt_regs *registers)
{
    int number = -1;

#if defined(__TARGET_ARCH_x86)
    if (HAS_HELPER(task_pt_regs))
        return (int)registers->orig_ax;
    bpf_probe_read_kernel(&number, sizeof(number), &registers->orig_ax);
#else
    if (HAS_HELPER(task_pt_regs))
        return registers->syscallno;
    bpf_probe_read_kernel(&number, sizeof(number), &registers->syscallno);
#endif
    return number;
}

/* Whether a program's context lies on the task's own stack, and not on that for interrupts. */
static __always_inline bool on_task_stack(struct task_struct *task, struct pt_regs *registers,
                                          void *context)
{
    return (__u64)context >= (__u64)TASK_FIELD(task, stack) && (__u64)context < (__u64)registers;
}

/* One of the first three arguments of the syscall in progress. */
static __always_inline __u64 syscall_argument(struct pt_regs *registers, int place)
{
    __u64 value = 0;

#if defined(__TARGET_ARCH_x86)
    void *at = place == 0 ? &registers->di : place == 1 ? &registers->si : &registers->dx;
#else
    void *at = place ? &registers->regs[place] : &registers->orig_x0;
#endif
    bpf_probe_read_kernel(&value, sizeof(value), at);
    return value;
}

/* A global function takes plain numbers; the copy drops the pointer's type. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}
