/* `trace --function`: feeds the calls of the named functions into a series table. */
#pragma once

#include "host/child.h"
#include "sources/series_table.h"

#define FACT_PROBE_COST_LOW "probe.cost_low_ns" /* added to a call */
#define FACT_PROBE_COST_HIGH "probe.cost_high_ns"

#define WHY_NO_CALLS "callers may have inlined it, and child processes are not probed"
#define MAX_FUNCTIONS 64

struct function_requests {
    const char *list[MAX_FUNCTIONS]; /* "[OBJECT:]SYMBOL" */
    size_t count;
    bool no_throw; /* the user's word that no exception leaves them */
};

struct timed_functions;

/* Finds the functions, loads the probes and measures their cost. Failures are logged. */
int timed_functions_open(const struct function_requests *requests,
                         const struct child_options *process, struct series_table *table,
                         struct timed_functions **functions);
void timed_functions_close(struct timed_functions *functions);

/* Also sends the probes' cost, as facts and as a note. */
int timed_functions_attach(struct timed_functions *functions, pid_t pid);
/* For the kernel's spans: passes them to `onward`, with the probes' own syscalls marked as ours. */
struct feed timed_functions_span_feed(const struct feed *onward);
int timed_functions_read(struct timed_functions *functions);
/* Removes the probes, reads what is left, and notes each function that never returned. */
int timed_functions_finish(struct timed_functions *functions);
unsigned timed_functions_fill_percent(const struct timed_functions *functions);
