/* One end of the bandwidth flow of --load. It takes the loop's path, from a process of its own. */
#pragma once

#include "loop/worker.h"
#include "measure/measurement.h"

/* Zeroed means closed. */
struct load_end {
    struct worker *worker;
    struct engine_address address;
    bool shares_cpu; /* with a loop */
};

/*
 * `loop` and `cpu` are those of the loop's end in the same role. A responder needs the initiator's
 * address in `loop`. The flow runs once the worker gets MESSAGE_LOAD.
 */
int load_end_open(struct load_end *end, const struct engine_options *loop, int cpu,
                  struct measurement *measurement, struct failure *failure);
void load_end_close(struct load_end *end);
