/*
 * A marked loop in which one step a period gets into trouble. A helper thread plays the other
 * party. Like an injector, it has a process of its own, and times each trouble by itself.
 */
#pragma once

#include <stdint.h>

struct troubled_loop {
    const char *trouble; /* "fault", "sleep", ...: see the table in troubled_loop.c */
    uint64_t count;
    uint64_t period_ns;
    uint64_t size; /* bytes or nanoseconds */
    int cpu;
    int other_cpu;
};

/* Prints "ready", waits to be traced, prints "looping in PID", and at the end the windows. */
void troubled_loop_run(const struct troubled_loop *loop);
