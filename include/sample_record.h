/* What the sampling program and user space share. Include the __u types first. */
#pragma once

#define SAMPLE_MAX_EVENTS 8
#define SAMPLE_PARTICIPANTS 4 /* that one sampler tells apart */
#define SAMPLE_CHAIN_DEPTH 127
#define SAMPLE_STACK_CHUNK 1024
#define SAMPLE_STACK_BYTES (8 * SAMPLE_STACK_CHUNK)

enum sample_tag_flag {
    TAG_PARTICIPANT = SAMPLE_PARTICIPANTS - 1, /* a mask */
    TAG_FIXED = SAMPLE_PARTICIPANTS,           /* thin by counting, not by chance */
};

/*
 * Rides in aux_watermark and sample_stack_user of perf_event_attr, which the kernel ignores for our
 * events. Unlike a BPF cookie, it passes to the events that new threads inherit.
 */
union sample_tag {
    struct {
        __u32 thinning; /* above 1: keep one overflow in this many */
        __u16 stream;
        __u8 event;
        __u8 flags;
    };
    __u32 words[2];
};

enum sample_flag {
    SAMPLE_KERNEL = 1 << 0,
    SAMPLE_EXACT = 1 << 1,
    SAMPLE_PICKED = 1 << 2,
    SAMPLE_CONTROL = 1 << 3, /* picked by chance, beside a fixed period */
};

struct sample_record {
    __u64 time_ns;
    __u64 ip;
    __u64 period;
    __u64 data_address;
    __u64 data_source;
    union sample_tag tag;
    char comm[16];
    __u32 pid;
    __u32 tid;
    __u32 latency;
    __u16 cpu;
    __u16 flags;
};

/* With stacks. `words` holds the kernel's chain, the user's, and then the copy of the user stack.
 */
struct stack_record {
    struct sample_record sample;
    __u64 user_ip, user_stack, user_frame, user_link;
    __u16 kernel_depth;
    __u16 user_depth;
    __u32 stack_bytes; /* from user_stack rounded down to a chunk */
    __u64 words[];
};

struct sample_totals {
    __u64 lost[SAMPLE_PARTICIPANTS];
    __u64 throttles;
    __u64 overflows; /* only under TAG_FIXED */
};
