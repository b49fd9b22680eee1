/*
 * The process under measurement: a command that whylat starts, or one that already runs.
 *
 *     stop_signal_install();
 *     child_open(&options, &child);     a command waits before its exec
 *     ... aim the tracing at child_pid(child) ...
 *     child_release(child);
 *     while (!child_wait(child, period) && !stop_signal_received()) ... drain ...
 *     child_stop(child);
 *     status = child_exit_status(child);
 *     child_free(child);
 *
 * Failures are logged here. Only one command can be open at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "host/child_setup.h"

#define CHILD_VARIABLES 2

struct child_options {
    char **argv;           /* the command, NULL-terminated; NULL for a running process */
    pid_t pid;             /* the running process */
    const char *user;      /* a name or a number; NULL: whoever called sudo */
    bool stdout_to_stderr; /* set it when whylat's own stdout carries data, as with --json - */
    char *variables[CHILD_VARIABLES]; /* each NULL, or "NAME=value" for its environment */
    struct inheritance inheritance;
};

struct child;

/* Gives this process the command's user, environment and signals. Returns 0 or a negative errno. */
int child_prepare(const struct child_options *options);
/* Call it after stop_signal_install: signals sent to whylat alone then reach the command too. */
int child_open(const struct child_options *options, struct child **child);
pid_t child_pid(const struct child *child);

/* Lets a command exec, and returns when it has. If that fails, its status is 126 or 127. */
int child_release(struct child *child);
/* Whether the process has ended. A signal cuts the wait short. */
bool child_wait(struct child *child, uint64_t timeout_ns);
/*
 * Ends a command that still runs: SIGTERM, unless it has had a signal already. One that outlasts
 * a few seconds is left running, with a warning. A process given by pid is never signalled.
 */
void child_stop(struct child *child);
struct child_end {
    int signal; /* that killed a command; else 0 */
    bool has_ended;
    bool was_terminated; /* by child_stop */
};

struct child_end child_end(const struct child *child);
/* As a shell gives it: 128 + N after signal N. 0 for a pid, and after child_stop's own SIGTERM. */
int child_exit_status(const struct child *child);
/* A command that was never released never runs. */
void child_free(struct child *child);
