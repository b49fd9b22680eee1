/* Starts and stops the loops of both ends together. */
#pragma once

#include "measure/run/run_ends.h"

/* `request` is the initiator's; the responder gets `peer_limits`. Returns as run_ends_await. */
int run_loops_start(struct run_ends *ends, const struct run_request *request,
                    const struct loop_limits *peer_limits);
/* Does the collector's work, at most until `until_ns`. Returns whether the loops should go on. */
bool run_loops_work(struct run_ends *ends, uint64_t until_ns);
/* Returns the failure that stands, or 0. Each end's reply then holds its poll time. */
int run_loops_stop(struct run_ends *ends);
