/* In a storm of events, leaves ever longer spans in the kernel, until the collector keeps up. */
#pragma once

#include "sources/spans/tracer.h"

/* Set the first three fields, and zero the rest. */
struct shedding {
    struct tracer *tracer;
    uint64_t usual_floor_ns;
    uint64_t floor_ns; /* 0 outside a storm */
    uint64_t shed;
    uint64_t round_ns;
    uint64_t changed_ns;
};

/* After each drain of `spans`. What was shed is sent as a loss. */
int shedding_adjust(struct shedding *shedding, uint64_t spans, const struct feed *feed);
