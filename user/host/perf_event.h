/* The perf_event_open system call, which the C library does not wrap. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

/* A `tid`, `cpu` or `leader` of -1 is any or none. Returns a descriptor, or a negative errno. */
int perf_event_open(struct perf_event_attr attributes, pid_t tid, int cpu, int leader);
/* The fix for an -EACCES or -EPERM from it. NULL for other errors. */
const char *perf_event_refusal(int error);
