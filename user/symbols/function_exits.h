/*
 * Finds the instructions by which a call of a function ends. It follows jumps into the function's
 * cold parts, and into functions of the same file that it ends with (tail calls).
 */
#pragma once

#include "symbols/code_file.h"

struct function_exits {
    struct flow entry;        /* where the first probe goes */
    struct addresses returns; /* the stack pointer there is that at the entry */
    struct addresses jumps;   /* these may leave for code that was not followed */
    bool loops_to_entry;      /* one call can pass the entry several times */
    bool is_incomplete;       /* it may have other exits, which cannot be found or probed safely */
};

/* Returns 0; -EILSEQ if the entry takes no probe; or -ENOMEM. Free `exits` either way. */
int function_exits_find(const struct code_file *file, uint64_t function,
                        struct function_exits *exits);
void function_exits_free(struct function_exits *exits);
