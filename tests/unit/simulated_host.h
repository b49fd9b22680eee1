/* A folder that stands for a host's /proc and /sys. It is removed when the test ends. */
#pragma once

#include "base/cpu_mask.h"
#include "base/macros.h"

/*
 * Two nodes of two cores of two threads: node 0 has cpu 0-1,4-5 and node 1 has 2-3,6-7; cpu N and
 * N+4 share a core. Nothing is isolated. Returns the root.
 */
const char *simulated_host_start(void);
/* Writes a line to a file below the root, and makes its folders. */
void simulated_file(const char *text, const char *path_format, ...) PRINTF_LIKE(2);

struct cpu_mask cpus_of(const char *list);
