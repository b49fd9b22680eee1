/*
 * The mapping that holds an address. bpf_find_vma() would do, but where faults are reported with
 * interrupts off it raises an irq_work each time, on the CPU being measured. So this walks the
 * process's tree of mappings without a lock, and describe_mapping() checks what it finds.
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
#define MAX_RED_BLACK_HEIGHT 40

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

static __always_inline struct vm_area_struct *search_maple_tree(struct mm_struct *mm, __u64 address)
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

static __always_inline struct vm_area_struct *search_red_black_tree(struct mm_struct *mm,
                                                                    __u64 address)
{
    struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);

    for (int level = 0; level < MAX_RED_BLACK_HEIGHT && node; level++) {
        struct vm_area_struct *area = NULL;

        area = (void *)((char *)node - bpf_core_field_offset(area->vm_rb));
        if (address >= BPF_CORE_READ(area, vm_end))
            node = BPF_CORE_READ(node, rb_right);
        else if (address < BPF_CORE_READ(area, vm_start))
            node = BPF_CORE_READ(node, rb_left);
        else
            return area;
    }
    return NULL;
}

__noinline __u64 find_area(__u64 address)
{
    struct mm_struct *mm = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm);

    if (bpf_core_field_exists(mm->mm_mt))
        return (__u64)search_maple_tree(mm, address);
    return bpf_core_field_exists(mm->mm_rb) ? (__u64)search_red_black_tree(mm, address) : 0;
}
