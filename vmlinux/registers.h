/* Saved registers, and the context of a perf_event program. Both layouts are ABI. */
#pragma once

#include "types.h"

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};
typedef struct pt_regs bpf_user_pt_regs_t;
#elif defined(__TARGET_ARCH_arm64)
struct user_pt_regs {
    __u64 regs[31];
    __u64 sp, pc, pstate;
};
typedef struct user_pt_regs bpf_user_pt_regs_t;

struct pt_regs {
    __u64 regs[31];
    __u64 sp, pc, pstate;
    __u64 orig_x0;
    __s32 syscallno;
};
#else
#error "whylat supports x86-64 and arm64"
#endif

struct bpf_perf_event_data {
    bpf_user_pt_regs_t regs;
    __u64 sample_period;
    __u64 addr;
};
