/* A slow iteration, as soon as a source knows of it: more evidence is then fetched for its time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct slow_window {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t median_ns;
    uint64_t overdue_ns; /* from how long after its start it was sampled; 0 for whylat's own loop */
    const void *series;  /* only to tell one from another */
    uint32_t tid;
    uint16_t participant;
    bool goes_on; /* it is not judged yet */
};

NAMED_VECTOR(slow_windows, struct slow_window);
