/* One result of a run: the warm-up and the measurement of one message size. */
#pragma once

#include "measure/run/run_ends.h"

/* Adds the measured iterations to *iterations. Returns as run_ends_await. */
int run_series(struct run_ends *ends, uint32_t id, const char *name, uint64_t message_bytes,
               uint64_t *iterations);
