/* Threads that hung before whylat came. If they never wake, they make no event. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "model/names.h"

struct stuck_thread {
    pid_t pid;
    pid_t tid;
    pid_t holder; /* of the mutex that it waits for, or 0 */
    char state;
    char times[64]; /* its schedstat, which changes if it runs */
};

NAMED_VECTOR(stuck_threads, struct stuck_thread);

/* Looks in a process and its descendants. Returns 0 or a negative errno. */
int stuck_threads_find(struct stuck_threads *stuck, pid_t pid);
/* A sentence on the first process from this place on that is stopped, or NULL. */
const char *stuck_threads_stopped(const struct stuck_threads *stuck, size_t from,
                                  struct names *names);
/* Keeps those that have not run since. Gives a sentence on them, or NULL if there are none. */
const char *stuck_threads_confirm(struct stuck_threads *stuck, struct names *names);
