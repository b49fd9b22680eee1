/*
 * The mapping that holds an address. bpf_find_vma() would do, but where faults are reported with
 * interrupts off it raises an irq_work each time, on the CPU being measured. So this walks the
 * maple tree without a lock, and checks what it finds.
 */
#include "spans/mapping.bpf.h"

#define MAPLE_NODE_MASK 0xffULL
#define MAPLE_TYPE_SHIFT 3
#define MAPLE_TYPE_MASK 0xf
#define MAPLE_LEAF 1
#define MAPLE_ARANGE 3
#define RANGE_PIVOTS 15
#define ARANGE_PIVOTS 9
#define MAX_TREE_HEIGHT 8

/* A node is its parent's address, then the pivots, then one slot more than there are pivots. */
__noinline __u64 maple_child(__u64 tagged_node, __u64 address)
{
    __u64 *words = (__u64 *)(tagged_node & ~MAPLE_NODE_MASK);
    bool wide = (tagged_node >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK) != MAPLE_ARANGE;
    __u64 pivot_count = wide ? RANGE_PIVOTS : ARANGE_PIVOTS;
    __u64 pivots[RANGE_PIVOTS];
    __u64 child = 0;
    __u64 slot = 0;

    bpf_probe_read_kernel(pivots, sizeof(pivots), words + 1);
    while (slot < pivot_count && pivots[slot] && pivots[slot] < address)
        slot++;
    bpf_probe_read_kernel(&child, sizeof(child), words + 1 + pivot_count + slot);
    return child;
}

static __always_inline struct vm_area_struct *find_area(struct mm_struct *mm, __u64 address)
{
    __u64 node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

    for (int level = 0; level < MAX_TREE_HEIGHT && node; level++) {
        bool is_leaf = (node >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK) == MAPLE_LEAF;

        node = maple_child(node, address);
        if (is_leaf)
            return (struct vm_area_struct *)node;
    }
    return NULL;
}

__noinline int describe_mapping(struct record *record)
{
    struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);

    if (!record)
        return 0;
    struct vm_area_struct *area = find_area(mm, record->address);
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
    return 0;
}
