/* The requests of disks: when each was queued and issued, and for whom. */
#include "spans/phase.bpf.h"

#define REQUEST_SLOTS 8192
#define WRITER_SLOTS 4096
#define NOTABLE_REQUEST_NS 100000

/* Requests or files whose addresses collide share a slot, and the earlier one loses its details. */
struct request_slot {
    struct request *request;
    __u64 queued_ns;
    __u64 issued_ns;
    __u64 work_function;
    struct record_task owner;
    __u64 flags;
};

struct writer_slot {
    struct inode *inode;
    __u64 thread;
    struct record_task task;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, REQUEST_SLOTS);
    __type(key, __u32);
    __type(value, struct request_slot);
} requests SEC(".maps");

/* Who last dirtied each file: writeback does its I/O. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WRITER_SLOTS);
    __type(key, __u32);
    __type(value, struct writer_slot);
} writers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sleep_record);
} request_log SEC(".maps");

static __always_inline void *slot_of(void *map, const void *address, __u32 slots)
{
    return bpf_map_lookup_elem(map,
                               &(__u32){((__u64)address * 0x9e3779b97f4a7c15ULL >> 40) % slots});
}

static __always_inline void name_current(struct record_task *out)
{
    describe_task(out, current_task());
    out->tid = visible_tid_at(current_task());
}

SEC("raw_tp/writeback_mark_inode_dirty")
int BPF_PROG(disk_file_dirtied, struct inode *inode)
{
    struct writer_slot *slot = slot_of(&writers, inode, WRITER_SLOTS);
    __u64 thread = bpf_get_current_pid_tgid();

    if (!slot || (slot->inode == inode && slot->thread == thread) ||
        TASK_FIELD(current_task(), flags) & PF_KTHREAD)
        return 0;
    slot->inode = inode;
    slot->thread = thread;
    name_current(&slot->task);
    return 0;
}

static __always_inline void name_owner(struct request_slot *slot, struct request *request)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct cpu_state *here = this_cpu();
    bool in_interrupt = here && innermost_interrupt(here);

    slot->owner = (struct record_task){0};
    slot->work_function = in_interrupt ? 0 : work_function_of(task);
    slot->flags =
        in_interrupt || BPF_CORE_READ(task, flags) & PF_KTHREAD ? RECORD_KERNEL_THREAD : 0;
    if (!in_interrupt)
        name_current(&slot->owner);
    if (!slot->flags)
        return;
    struct inode *inode = BPF_CORE_READ(request, bio, bi_io_vec, bv_page, mapping, host);
    struct writer_slot *writer = slot_of(&writers, inode, WRITER_SLOTS);

    if (inode && writer && writer->inode == inode) {
        slot->owner = writer->task;
        slot->flags = 0;
    }
}

/* Global, so that the verifier walks it once. */
__noinline int note_request(__u64 address, __u32 is_issued)
{
    struct request *request = (struct request *)address;
    struct request_slot *slot = slot_of(&requests, request, REQUEST_SLOTS);
    __u64 now_ns = bpf_ktime_get_ns();

    if (!slot)
        return 0;
    /* A request that was merged away has left its slot behind, so only an issue may go on with it.
     */
    if (slot->request != request || !is_issued) {
        slot->request = request;
        slot->queued_ns = now_ns;
        name_owner(slot, request);
    }
    slot->issued_ns = is_issued ? now_ns : 0;
    return 0;
}

static __always_inline __u64 request_in(const __u64 *arguments)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), arguments + !!settings.request_argument);
    return address;
}

SEC("raw_tp/block_rq_insert")
int disk_request_queued(__u64 *arguments)
{
    return note_request(request_in(arguments), false);
}

SEC("raw_tp/block_rq_issue")
int disk_request_issued(__u64 *arguments)
{
    return note_request(request_in(arguments), true);
}

static __always_inline void name_disk(char name[16], struct request *request)
{
    struct gendisk *disk = bpf_core_field_exists(request->rq_disk)
                               ? BPF_CORE_READ(request, rq_disk)
                               : BPF_CORE_READ(request, q, disk);

    bpf_core_read_str(name, 16, &disk->disk_name);
}

static __always_inline void log_request(const struct record_request *done,
                                        const struct request_slot *slot, __u32 bytes, __u64 now_ns)
{
    struct cpu_board *board = this_board();
    struct sleep_record *entry = board ? log_entry(&request_log, LOG_REQUESTS, board) : NULL;

    if (!entry)
        return;
    entry->record.head = (struct record_head){.start_ns = done->queued_ns,
                                              .end_ns = now_ns,
                                              .number = (__s32)bytes,
                                              .flags = slot->flags,
                                              .type = RECORD_REQUEST};
    entry->record.task = slot->owner;
    entry->request = *done;
    board->heads[LOG_REQUESTS]++;
}

/* The threads that this interrupt wakes from now on have waited for this request. */
SEC("raw_tp/block_rq_complete")
int BPF_PROG(disk_request_done, struct request *request, int error, unsigned int bytes)
{
    struct request_slot *slot = slot_of(&requests, request, REQUEST_SLOTS);
    struct cpu_state *here = this_cpu();

    if (!here || !slot)
        return 0;
    struct interrupt *interrupt = innermost_interrupt(here);
    struct record_request *done = &here->request;
    bool follows_another = interrupt && interrupt->completes_request;

    if (interrupt)
        interrupt->completes_request = true;
    /* A request for a flush is never issued itself. It ends just after the flush that served it. */
    if (slot->request != request || !slot->issued_ns) {
        if (!follows_another) {
            *done = (struct record_request){0};
            name_disk(done->disk, request);
        }
        return 0;
    }
    __u64 now_ns = bpf_ktime_get_ns();

    *done = (struct record_request){.queued_ns = slot->queued_ns,
                                    .issued_ns = slot->issued_ns,
                                    .work_function = slot->work_function,
                                    .is_flush = (BPF_CORE_READ(request, cmd_flags) & REQ_OP_MASK) ==
                                                REQ_OP_FLUSH};
    name_disk(done->disk, request);
    if (slot->work_function && bpf_core_field_exists(request->bio->bi_blkg))
        describe_cgroup(&here->request_cgroup, BPF_CORE_READ(request, bio, bi_blkg, blkcg, cgroup));
    if (now_ns - done->queued_ns >= NOTABLE_REQUEST_NS)
        log_request(done, slot, bytes, now_ns);
    slot->request = NULL;
    return 0;
}
