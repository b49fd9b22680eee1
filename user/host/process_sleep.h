/* Whether a process runs, sleeps or is stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The letter that ps shows, or 0 if the thread is gone. */
char process_thread_state(pid_t tid);
/* Returns once none of its threads runs or waits for a disk, or after `patience_ns`. */
void process_await_sleep(pid_t pid, uint64_t patience_ns);
