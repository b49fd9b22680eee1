/* Waits for a process to have nothing to do. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns once none of its threads runs or waits for a disk, or after `patience_ns`. */
void process_await_sleep(pid_t pid, uint64_t patience_ns);
