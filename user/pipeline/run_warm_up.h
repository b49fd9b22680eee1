/* The iterations before a series: they count for nothing, and choose its threshold. */
#pragma once

#include "pipeline/run_ends.h"
#include "workload/calibration.h"

/* Before the first series it also measures what sampling costs. Returns as run_ends_await. */
int run_warm_up(struct run_ends *ends, bool first, struct calibration *calibration);
