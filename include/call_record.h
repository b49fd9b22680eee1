/* What bpf/calls shares with user space. Include the __u32 and __u64 types first. */
#pragma once

#define CALLS_MAX_SITES 2048
#define CALLS_MAX_PROCESSES 32768
#define CALLS_LOSS_SLOTS 1021
#define CALLS_LABEL_SIZE 200
/* Each site runs a copy of the program, in which its number replaces this constant. */
#define CALLS_SITE_PLACEHOLDER 0x5173c0de5173c0deULL

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define CALLS_POPPED_BY_RETURN 8
#else
#define CALLS_POPPED_BY_RETURN 0
#endif

/* In place of a site's number. */
enum task_change {
    CALLS_FORK = CALLS_MAX_SITES, /* the record's pid is the child's */
    CALLS_EXEC,
    CALLS_THREAD_EXIT,
    CALLS_PROCESS_EXIT,
};

enum label_type {
    LABEL_NONE,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_HEX
};
enum label_place {
    LABEL_CONSTANT,
    LABEL_IN_REGISTER,
    LABEL_IN_MEMORY
};

/* What the program reads at one site. */
struct site_plan {
    __s64 label_offset;    /* from the register; or the constant */
    __u16 label_register;  /* an offset in struct pt_regs */
    __u16 length_register; /* of a Go string */
    __u8 label_type;
    __u8 label_place;
    __u8 is_start;
    __u8 is_go;
    __u8 is_longjmp;
    __u8 was_hit_by_stranger; /* set by the program */
};

/* When a thread last began a call, until its next hit; by its id. It says when to sample. */
#define CALLS_OPEN_SLOTS 2048
struct open_call {
    __u64 since_ns;
    __u64 unused[7];
};

/* In place of text on a page that the process has yet to touch. */
struct unread_label {
    __u64 zero;
    __u64 address;
};

/* A site with a label adds CALLS_LABEL_SIZE bytes: text, or a number in the first 8. */
struct call_record {
    __u64 time_ns;
    __u64 cpu_time_ns; /* of the thread, as of the last tick or context switch */
    __u64 address;
    __u64 position; /* the stack pointer; in Go, relative to the top of the stack, which moves */
    __u64 return_address; /* where a function keeps it at its entry and at its exits */
    __u64 landing;        /* the position; at a longjmp, the highest position that it leaves */
    __u64 goroutine;      /* or 0 */
    __u32 pid;
    __u32 tid;
    __u32 site;
    __u16 cpu;
    __u16 losses; /* records lost so far in the slot of this goroutine, or else thread */
};
