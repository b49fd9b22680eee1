/*
 * Finds the callers in a copy of a user stack, by each object's unwind table, so that code needs
 * no frame pointers. Beyond the copy it goes on with the frame pointers that the kernel followed.
 */
#pragma once

#include "base/map.h"
#include "model/raw_sample.h"
#include "symbols/symbolizer.h"

#define UNWIND_MAX_DEPTH 256

struct unwinder {
    struct symbolizer *symbolizer;
    struct map rules; /* by place; free it with map_free */
};

struct unwound {
    size_t depth;
    bool is_complete;                      /* it reached the start of the thread */
    struct place places[UNWIND_MAX_DEPTH]; /* innermost first; a caller's lies inside its call */
    uint64_t addresses[UNWIND_MAX_DEPTH];
};

struct unwinder unwinder_for(struct symbolizer *symbolizer);
void unwind(struct unwinder *unwinder, uint32_t pid, const struct user_stack *stack,
            struct unwound *unwound);
