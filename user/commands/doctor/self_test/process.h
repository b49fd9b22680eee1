/* A child of the self-test. Its output is kept in memory, and it dies with its parent. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct test_process {
    pid_t pid; /* 0 once it has ended */
    int status;
    int out;
    int err;
};

/* Runs `body` in a new process. These three return 0 or a negative errno. */
int test_process_start(struct test_process *process, void (*body)(const void *),
                       const void *argument);
/* Runs this very program. */
int test_process_start_whylat(struct test_process *process, const char *const *argv);
/*
 * Waits until the process has printed `words`, or with NULL until it has ended with status 0.
 * -ECHILD if it ends otherwise, -ETIMEDOUT, or -EINTR if the user asked to stop.
 */
int test_process_wait(struct test_process *process, const char *words);

/* All that was written to `out` or `err` so far, to be freed; NULL without memory. */
char *test_process_read(int stream);
/* Kills it if it still runs. A zeroed one is left alone. */
void test_process_close(struct test_process *process);
