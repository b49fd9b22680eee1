/* The processes that another has started. */
#pragma once

#include <sys/types.h>

/*
 * Visits each running descendant once, a parent before its children. It looks again until it finds
 * no more, so a visitor that follows forks from then on misses none. Stops at a negative errno.
 */
int process_each_descendant(pid_t pid, int (*visit)(void *context, pid_t pid), void *context);
