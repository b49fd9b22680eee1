/* Decodes where one instruction sends control, and whether the kernel can probe it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLOW_MAX_SIZE 15

enum flow_kind {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
};

struct flow {
    uint64_t address;
    uint64_t target;   /* of a direct call, branch or jump */
    uint64_t relative; /* an address that an operand gives relative to the instruction, or 0 */
    uint64_t absolute; /* a number in an operand, which may be an address */
    enum flow_kind kind;
    uint8_t size;
    bool is_nop;
    bool is_addition;  /* of two registers, as before the jump of a switch statement */
    bool is_refused;   /* by the kernel, or run wrongly by some kernels */
    bool is_emulated;  /* the kernel needs no second trap to step through it */
    bool is_skippable; /* a probe on the next instruction serves as well, and better */
};

struct flow_decoder;

/* For EM_X86_64 or EM_AARCH64; else NULL. */
struct flow_decoder *flow_decoder_new(int machine);
void flow_decoder_free(struct flow_decoder *decoder);
bool flow_decode(struct flow_decoder *decoder, const unsigned char *code, size_t size,
                 uint64_t address, struct flow *flow);
