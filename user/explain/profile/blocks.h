/* The basic blocks and the spin loops of one function. */
#pragma once

#include <stdbool.h>

#include "model/instruction.h"

struct block {
    const struct instruction *first;
    size_t length;
};

/* Sets INSTRUCTION_STARTS_BLOCK and INSTRUCTION_IN_SPIN. */
void blocks_mark(struct instructions *function);
/* Start with a zeroed block. */
bool blocks_next(const struct instructions *function, struct block *block);
/* Whether it ends with a jump to its own start. */
bool block_is_loop(struct block block);
/* Whether a jump through a table or a register may enter the function's blocks unseen. */
bool blocks_are_uncertain(const struct instructions *function);

/* The instruction that starts at this address, or NULL. */
struct instruction *instruction_at(const struct instructions *function, uint64_t address);
