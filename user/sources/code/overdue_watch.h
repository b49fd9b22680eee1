/*
 * A thread of whylat's that looks at the running iterations from another CPU, and has one sampled
 * only once it is overdue. A timer on the iteration's own CPU would cost the normal ones too.
 */
#pragma once

#include "sources/code/deadlines.h"
#include "sources/spans/tracer.h"

struct overdue_watch_options {
    struct tracer *tracer;
    const struct deadlines *deadlines;
    uint64_t shortest_period_ns; /* between two looks */
    unsigned samples_per_second; /* in the long run */
};

struct overdue_watch;

/* Returns 0 or a negative errno, and logs nothing. */
int overdue_watch_start(const struct overdue_watch_options *options, struct overdue_watch **watch);
/* Accepts NULL. */
void overdue_watch_stop(struct overdue_watch *watch);
