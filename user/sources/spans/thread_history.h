/*
 * Fetches from the kernel's logs what the threads that a slow iteration waited for did meanwhile,
 * and sends it as spans with SPAN_HISTORY. explain/wait_chains.c makes the verdict of them.
 */
#pragma once

#include "sources/slow_window.h"
#include "sources/spans/tracer.h"

/* Optional. Fills in the name and the kind of what a thread ran in a span's time, if it knows. */
struct code_namer {
    bool (*name)(void *context, const char *comm, struct span *span);
    void *context;
};

/* After a drain. Returns 0 or a negative errno. */
int thread_history_send(struct tracer *tracer, const struct feed *feed,
                        const struct slow_windows *windows, const struct code_namer *namer);
