/* Helper threads. */
#pragma once

#include <pthread.h>

#include "base/cpu_mask.h"

struct thread_options {
    const char *name;            /* up to 15 characters; NULL keeps the caller's */
    const struct cpu_mask *cpus; /* where it starts and stays; NULL for the caller's */
};

/*
 * The thread takes no signal, so a closed pipe or a file size limit is only a failed write to it.
 * Returns 0 or a negative errno.
 */
int thread_start(pthread_t *thread, const struct thread_options *options, void *(*run)(void *),
                 void *argument);
