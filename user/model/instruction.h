/* Disassembled code, with the samples that fell on it. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

enum instruction_flag {
    INSTRUCTION_LOAD = 1 << 0,
    INSTRUCTION_STORE = 1 << 1,
    INSTRUCTION_SLOW = 1 << 2,  /* a fence, a division, an atomic, ... */
    INSTRUCTION_PAUSE = 1 << 3, /* a hint that the code is waiting */
    INSTRUCTION_JUMP = 1 << 4,
    INSTRUCTION_LEAVES = 1 << 5, /* a call or a return */
    INSTRUCTION_UNDECODED = 1 << 6,
    /* These two are set by blocks_mark. */
    INSTRUCTION_STARTS_BLOCK = 1 << 7,
    INSTRUCTION_IN_SPIN = 1 << 8,
};

struct instruction {
    uint64_t address;
    uint64_t target; /* of a jump or call; 0 if it is indirect */
    uint64_t count;
    uint64_t control_count; /* samples picked by chance, beside a fixed period */
    uint32_t flags;
    char text[100];
};

/* In the order of their addresses. */
struct instructions {
    VECTOR(struct instruction) list;
};
