/* What a sleep in the kernel waited for, in plain words, from the functions on its stack. */
#pragma once

#include <stddef.h>

#include "model/names.h"

enum place_type {
    PLACE_WAIT,
    PLACE_DISK_QUEUE, /* for the end of any request, and not of its own */
    PLACE_FAULT,      /* a wait inside a page fault */
    PLACE_LIMIT,      /* a limit that throttles */
    PLACE_MEMORY_HIGH,
};

struct sleep_place {
    const char *words; /* NULL if the stack tells nothing */
    enum place_type type;
};

/* The innermost function comes first. */
struct sleep_place sleep_place_of(const char *const *functions, size_t count, struct names *names);
/* For the stack of a timer interrupt that had to wait: the code that had interrupts off. */
struct sleep_place interrupted_place_of(const char *const *functions, size_t count,
                                        struct names *names);
