/* How to get from a function's registers to its caller's: the part of DWARF that stacks need. */
#pragma once

#include "symbols/symbolizer.h"

enum unwind_base {
    BASE_UNKNOWN,
    BASE_UNDEFINED, /* for the return address: this is the outermost function */
    BASE_UNCHANGED,
    BASE_STACK,
    BASE_FRAME,
    BASE_CALLER_STACK,
};

/* base + offset, or what is stored there. */
struct unwind_value {
    int32_t offset;
    uint8_t base;
    bool is_stored;
};

struct unwind_rule {
    struct unwind_value caller_stack;
    struct unwind_value caller_frame;
    struct unwind_value return_address;
};

/* Where the object has no rule that fits this form, the rule of a frame pointer stands in. */
struct unwind_rule unwind_rule_at(struct place place);
