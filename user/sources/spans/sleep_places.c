#include "sources/spans/sleep_places.h"

#include <stdbool.h>

#include "base/text.h"

/* The first row that matches any function of the stack holds, so the narrower ones come first. */
static const struct {
    const char *pattern;
    struct sleep_place place;
} places[] = {
    {"*(_)mem_cgroup_handle_over_high*", {"memory.high", PLACE_MEMORY_HIGH}},
    {"balance_dirty_pages*", {"the limit on dirty pages", PLACE_LIMIT}},
    {"@(blkcg_maybe_throttle_*|ioc_rqos_throttle|blkcg_iolatency_throttle)",
     {"a cgroup's I/O weight or latency target", PLACE_LIMIT}},
    {"@(reclaim_throttle|congestion_wait|throttle_direct_reclaim)",
     {"memory reclaim", PLACE_LIMIT}},
    {"*(_)@(pmd_migration_entry_wait|migration_entry_wait*|softleaf_entry_wait*)",
     {"page migration", PLACE_WAIT}},
    {"handle_userfault", {"userfaultfd", PLACE_WAIT}},
    {"@(jbd2_log_wait_commit|xlog_wait*|xlog_force_*|xlog_cil_force*|xfs_log_force*|"
     "wait_for_commit|btrfs_sync_log)*",
     {"journal commit", PLACE_WAIT}},
    {"@(wait_transaction_locked|add_transaction_credits|do_get_write_access|"
     "*jbd2_log_wait_for_space|xlog_grant_head_wait|wait_current_trans)*",
     {"the journal", PLACE_WAIT}},
    {"@(wbt_wait|rq_qos_wait|blk_mq_get_tag)", {"room in the disk's queue", PLACE_DISK_QUEUE}},
    {"blkdev_issue_flush", {"cache flush", PLACE_WAIT}},
    {"@(folio_wait_writeback*|wait_on_page_writeback|wb_wait_for_completion)",
     {"writeback", PLACE_WAIT}},
    {"*(_)@(sync_dirty_buffer|mmb_sync|sync_mapping_buffers)", {"metadata write", PLACE_WAIT}},
    {"do_swap_page", {"swap", PLACE_WAIT}},
    {"@(*iomap_dio_rw|*blkdev_direct_IO*|*blockdev_direct_IO)", {"direct I/O", PLACE_WAIT}},
    {"@(filemap_fault|filemap_get_pages|filemap_update_page|generic_file_buffered_read)",
     {"file read", PLACE_WAIT}},
    {"@(*locks_lock_inode_wait|flock_lock_inode_wait|fcntl_setlk|do_lock_file_wait)",
     {"file lock", PLACE_WAIT}},
    {"@(synchronize_rcu*|*wait_rcu_gp|*synchronize_srcu)", {"RCU grace period", PLACE_WAIT}},
    {"*lru_add_drain_all", {"work on every CPU", PLACE_WAIT}},
    {"@(rpc_wait_bit_killable|nfs_wait_*)*", {"NFS server", PLACE_WAIT}},
    {"@(request_wait_answer|*fuse_simple_request)*", {"FUSE server", PLACE_WAIT}},
    {"@(wait_for_vfork_done|kernel_clone)", {"vfork", PLACE_WAIT}},
    {"*(anon_)pipe_write", {"full pipe", PLACE_WAIT}},
};

#define LOCKS                                                                                      \
    "*(_)@(mutex_lock*|rt_mutex_*|rt_spin_lock*|rwsem_down_*|down_read*|down_write*|"              \
    "percpu_down_*|percpu_rwsem_wait|rwbase_*)"
#define MAPPING_CALLS                                                                              \
    "@(*mmap*|*munmap*|*mprotect*|*madvise*|*mremap*|*mlock*|*_brk|do_user_addr_fault|"            \
    "do_page_fault|lock_mm_and_find_vma)"
#define PLUMBING                                                                                   \
    "*(_)@(bpf_*|traceiter_*|0x*|schedule*|io_schedule*|wait_for_co*|do_wait_for_common|"          \
    "wait_on_bit*|out_of_line_wait*|bit_wait*|*_wait_bit*|wait_woken|msleep*|usleep_range*|"       \
    "unnamed kernel function)"

static bool has(const char *pattern, const char *const *functions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_matches(pattern, functions[i]))
            return true;
    return false;
}

struct sleep_place sleep_place_of(const char *const *functions, size_t count, struct names *names)
{
    enum place_type type =
        has("@(asm_exc_page_fault|do_mem_abort|handle_mm_fault)", functions, count) ? PLACE_FAULT
                                                                                    : PLACE_WAIT;
    bool is_lock = false;
    size_t first = 0;

    for (; first < count &&
           (text_matches(PLUMBING, functions[first]) || text_matches(LOCKS, functions[first]));
         first++)
        is_lock |= text_matches(LOCKS, functions[first]);
    if (first == count)
        return (struct sleep_place){NULL, type};
    if (is_lock && text_matches(MAPPING_CALLS, functions[first]))
        return (struct sleep_place){names_intern(names, "mmap_lock"), type};
    if (is_lock)
        return (struct sleep_place){names_format(names, "a kernel lock in %s", functions[first]),
                                    type};
    for (size_t row = 0; row < ARRAY_SIZE(places); row++)
        if (has(places[row].pattern, functions + first, count - first))
            return (struct sleep_place){names_intern(names, places[row].place.words),
                                        places[row].place.type ?: type};
    return (struct sleep_place){functions[first], type};
}

struct sleep_place interrupted_place_of(const char *const *functions, size_t count,
                                        struct names *names)
{
    size_t first = 0;

    while (first < count && !text_starts_with(functions[first], "asm_sysvec_"))
        first++;
    for (first++; first < count; first++)
        if (!text_matches("*(_)@(raw_*unlock*|wake_up*)", functions[first]))
            return (struct sleep_place){
                .words = names_format(names, "%s with interrupts off", functions[first])};
    return (struct sleep_place){0};
}
