/*
 * What every thread of the host did lately: its longer sleeps and waits for a CPU, and who had the
 * CPU. It stays in the logs until user space follows a slow iteration's wait.
 */
#pragma once

#include "spans/phase.bpf.h"

#define NOTE_SLOTS 32768
#define NOTE_RUNNING 0xff

/* What a thread is doing while it is off its CPU. Threads whose ids collide share a slot. */
struct note {
    __u64 since_ns;
    __u32 pid;
    __u32 place;
    __u8 type; /* of the record that it will make */
    __u8 unused[7];
    __u64 throttler;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, NOTE_SLOTS);
    __type(key, __u32);
    __type(value, struct note);
} notes __weak SEC(".maps");

/* Adds this CPU's `woken` to the log. */
int log_woken(void);
/* A task has waited for `cpu`, or for its quota, as its note says. */
int log_wait(__u64 task, __u32 cpu, __u64 now_ns);
/* The occupant of `cpu` has run there since its last switch. */
int log_occupant(__u32 cpu, __u64 now_ns);

static __always_inline bool keeps_history(void)
{
    return settings.log_sizes[LOG_THREADS];
}

static __always_inline struct note *note_of(__u32 pid)
{
    return bpf_map_lookup_elem(&notes, &(__u32){pid % NOTE_SLOTS});
}

static __always_inline bool note_is_waiting(const struct note *note)
{
    return note->type == RECORD_WAIT || note->type == RECORD_THROTTLED;
}
