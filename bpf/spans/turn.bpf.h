/* The syscalls that may be a thread's wait for work. User space tells which of them are. */
#pragma once

#include "spans/emit.bpf.h"

/* These are for the current task, which is traced. */
int report_call_slept(__u32 class, __u64 now_ns);
int report_wait_call(__u32 class, __u64 now_ns);
int report_thread_gone(void);

static __always_inline bool follows_turns(void)
{
    return settings.follows_turns && !targets.ignores_turns && !targets.stopped;
}
