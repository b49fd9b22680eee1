/* The mapped start of each CPU's state. */
#pragma once

#include <linux/types.h>
#include <stddef.h>

#include "span_record.h"

struct cpu_fronts {
    char *states;
    size_t state_bytes;
    unsigned count;
};

static inline struct cpu_front *cpu_front_of(const struct cpu_fronts *fronts, unsigned cpu)
{
    return (struct cpu_front *)(fronts->states + fronts->state_bytes * cpu);
}
