/* When a measurement ends: with its process, with its time, or at a signal. */
#pragma once

#include "host/child.h"
#include "model/facts.h"

struct stopping {
    struct child *child; /* its end is the measurement's; may be NULL */
    uint64_t end_ns;
};

/* Counts from now. A `duration_ns` of 0 is no limit. */
struct stopping stopping_after(struct child *child, uint64_t duration_ns);
/* Sleeps until `until_ns` at most. Returns whether the measurement is over. */
bool stopping_wait(const struct stopping *stopping, uint64_t until_ns);
/* Ends a command that still runs. Where it did not end by itself, a note says so. */
int stopping_end_command(struct child *child, const struct feed *feed);
