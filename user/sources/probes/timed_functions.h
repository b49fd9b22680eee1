/* `trace --function`: feeds the calls of the named functions into a series table. */
#pragma once

#include "host/child.h"
#include "sources/probes/probe_request.h"
#include "sources/series_table.h"

#define WHY_NO_CALLS                                                                               \
    "callers may have inlined it, and a new child gets the probes in a shared library late"

/* Told of the process, and of each descendant that it has already. 0 or a negative errno. */
struct timed_process_hook {
    int (*on_process)(void *context, pid_t pid);
    void *context;
};

struct timed_functions;

/* Finds the functions, loads the probes and measures their cost. Failures are logged. */
int timed_functions_open(const struct function_requests *requests,
                         const struct child_options *process, struct series_table *table,
                         struct timed_functions **functions);
void timed_functions_close(struct timed_functions *functions);

/* Also sends the probes' cost, as facts and as a note. */
int timed_functions_attach(struct timed_functions *functions, pid_t pid,
                           struct timed_process_hook hook);
/* For the kernel's spans: passes them to `onward`, with the probes' own syscalls marked as ours. */
struct feed timed_functions_span_feed(const struct feed *onward);
int timed_functions_read(struct timed_functions *functions);
/* Removes the probes, reads what is left, and notes each function that never returned. */
int timed_functions_finish(struct timed_functions *functions);
unsigned timed_functions_fill_percent(const struct timed_functions *functions);
