/* Names the mapping of a fault. */
#pragma once

#include "spans/state.bpf.h"

/* The current task's vm_area_struct. Before Linux 5.12, a global function takes no pointers. */
__u64 find_area(__u64 address);

/* Sets the record's number and name from its address. */
static __always_inline void describe_mapping(struct record *record)
{
    struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);
    struct vm_area_struct *area = (struct vm_area_struct *)find_area(record->address);
    __u64 start = BPF_CORE_READ(area, vm_start);
    __u64 end = BPF_CORE_READ(area, vm_end);
    __u64 stack = BPF_CORE_READ(mm, start_stack);
    struct file *file = BPF_CORE_READ(area, vm_file);

    if (BPF_CORE_READ(area, vm_mm) != mm || record->address < start || record->address >= end)
        record->head.number = MAPPING_UNKNOWN;
    else if (file)
        record->head.number = MAPPING_FILE;
    else if (start < BPF_CORE_READ(mm, brk) && end > BPF_CORE_READ(mm, start_brk))
        record->head.number = MAPPING_HEAP;
    else
        record->head.number = start <= stack && stack <= end ? MAPPING_STACK : MAPPING_ANONYMOUS;
    if (record->head.number == MAPPING_FILE)
        bpf_probe_read_kernel_str(record->name, sizeof(record->name),
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
}
