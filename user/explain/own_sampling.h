/* Each sample is an interrupt of whylat's own, and can by itself make an outlier. */
#pragma once

#include "explain/evidence.h"

/* Gives the perf interrupts that took the evidence's samples this name, and marks them SPAN_SELF.
 */
void own_sampling_mark(struct evidence *evidence, const char *name);

/* Whether the outlier would be none without the time that is laid to that name. */
bool own_sampling_made(const struct outlier *outlier, const char *name, uint64_t threshold_ns);
