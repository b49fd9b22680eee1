/* --load: one series on an idle path, and then one beside a bandwidth flow. */
#pragma once

#include "measure/run/run_ends.h"

/* `loops` holds the options of the loop's two ends. Failures go to ends->failure. */
void run_load_measure(struct run_ends *ends, const struct engine_options loops[ROLE_COUNT],
                      uint64_t *iterations);
