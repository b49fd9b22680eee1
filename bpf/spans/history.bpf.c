#include "spans/history.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sleep_record);
} thread_log SEC(".maps");

static __always_inline struct sleep_record *begin_entry(const struct cpu_board *board)
{
    return board && keeps_history() ? log_entry(&thread_log, LOG_THREADS, board) : NULL;
}

__noinline int log_woken(void)
{
    struct cpu_board *board = this_board();
    struct sleep_record *entry = begin_entry(board);
    struct cpu_state *here = this_cpu();

    if (!entry || !here)
        return 0;
    bpf_probe_read_kernel(entry, sizeof(*entry), &here->woken);
    board->heads[LOG_THREADS]++;
    return 0;
}

__noinline int log_wait(__u64 task_address, __u32 cpu, __u64 now_ns)
{
    struct task_struct *task = (struct task_struct *)task_address;
    struct cpu_board *board = this_board();
    struct sleep_record *entry = begin_entry(board);
    struct note *note = note_of(BPF_CORE_READ(task, pid));

    if (!entry || !note)
        return 0;
    entry->record = (struct record){.head = {.start_ns = note->since_ns,
                                             .end_ns = now_ns,
                                             .cpu = cpu,
                                             .flags = RECORD_WOKEN,
                                             .type = RECORD_WAIT}};
    describe_task(&entry->sleeper, task);
    entry->record.head.tid = entry->sleeper.tid = visible_tid_at(task);
    if (!note_is_waiting(note))
        entry->record.head.flags = RECORD_START_UNKNOWN;
    if (note->type == RECORD_THROTTLED) {
        entry->record.head.type = RECORD_THROTTLED;
        entry->record.head.number = THROTTLE_QUOTA;
        name_throttler(&entry->record, note->throttler);
    }
    board->heads[LOG_THREADS]++;
    return 0;
}

__noinline int log_occupant(__u32 cpu, __u64 now_ns)
{
    struct cpu_board *board = this_board();
    struct sleep_record *entry = begin_entry(board);
    struct cpu_state *there = other_cpu(cpu);

    if (!entry || !there || !there->occupant)
        return 0;
    entry->record = (struct record){
        .head = {
            .start_ns = there->switched_ns, .end_ns = now_ns, .cpu = cpu, .type = RECORD_OCCUPANT}};
    name_occupant(&entry->record, there);
    board->heads[LOG_THREADS]++;
    return 0;
}
