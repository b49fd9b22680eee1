/* A sample as the kernel took it, before any address has a name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct frame_registers {
    uint64_t ip;
    uint64_t stack;
    uint64_t frame;
    uint64_t link; /* arm64 only */
};

struct user_stack {
    struct frame_registers registers;
    const unsigned char *bytes; /* a copy of the memory from bytes_address up */
    uint64_t bytes_address;
    size_t byte_count;
    const uint64_t *chain; /* what the kernel found by frame pointers, innermost first */
    size_t chain_length;
};

/* Its pointers are valid during the call that delivers it. */
struct raw_sample {
    uint64_t time_ns;
    uint64_t ip;
    uint64_t weight;       /* the events that it stands for */
    uint64_t data_address; /* 0 if it has none */
    uint64_t data_source;  /* union perf_mem_data_src; 0 if it has none */
    uint32_t latency;      /* in core cycles; 0 if it has none */
    uint32_t pid;
    uint32_t tid;
    uint16_t cpu;
    uint8_t event;
    uint8_t participant;
    bool in_kernel;
    bool exact;      /* the CPU vouches for `ip` */
    bool is_control; /* picked at random, only to check a fixed period against */
    const char *comm;
    const uint64_t *kernel_chain; /* innermost first */
    size_t kernel_chain_length;
    struct user_stack user;
};
