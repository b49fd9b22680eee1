/* What only some kernels have. Each use is behind a test that it exists: see bpf/features.bpf.h. */
#pragma once

#include "types.h"

/* Only the names count. libbpf looks them up in the kernel's own list of helpers. */
enum bpf_func_id___probed {
    BPF_FUNC_get_current_task_btf___probed = 1,
    BPF_FUNC_task_pt_regs___probed,
};

struct task_struct___old {
    long state;          /* before Linux 5.14 */
    unsigned int cpu;    /* before 5.16 */
    void *set_child_tid; /* before 5.17, a kernel thread's struct kthread */
} KERNEL_TYPE;

struct pt_regs___kernel {
    long any;
} KERNEL_TYPE;

struct vm_struct {
    unsigned int nr_pages;
    unsigned long size;
} KERNEL_TYPE;

/* With CONFIG_VMAP_STACK. */
struct task_struct___mapped_stack {
    struct vm_struct *stack_vm_area;
} KERNEL_TYPE;
