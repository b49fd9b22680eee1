/* What bpf/calls shares with user space. Include the __u32 and __u64 types first. */
#pragma once

#define CALLS_MAX_OPEN 8192

/* The stack pointer tells recursive calls apart, and survives a longjmp past one. */
struct open_call {
    __u64 stack_pointer;
    __u32 kernel_tid;
    __u32 function;
};

struct call_record {
    __u64 start_ns;
    __u64 end_ns;
    __u32 function; /* the probe's cookie */
    __u32 tid;
    __u32 cpu;
    __u32 padding;
};
