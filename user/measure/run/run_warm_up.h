/* The iterations before a series: they count for nothing, and choose its threshold. */
#pragma once

#include "loop/warm_up.h"
#include "measure/run/run_ends.h"

/* Before the first series it also measures what sampling costs. Returns as run_ends_await. */
int run_warm_up(struct run_ends *ends, bool first, struct warm_up *warm_up);
