/*
 * Why something failed, and the fix. The function that knows the cause writes it. Its callers pass
 * the negative errno on, until one decides to log the failure, send it to a peer, or go on without.
 * Where a resource limit can be behind the error, the text names that too.
 */
#pragma once

#include "base/macros.h"

#define FAILURE_BYTES 2048

/* Zeroed means none. The first failure stands, since later ones follow from it. */
struct failure {
    int error;
    char text[FAILURE_BYTES];
};

/* Returns the error that stands. */
int failure_set(struct failure *failure, int error, const char *format, ...) PRINTF_LIKE(3);
/* For a caller that knows the cause better than the function that failed. */
#define failure_replace(failure, ...) ((failure)->error = 0, failure_set(failure, __VA_ARGS__))
/* "cannot DOING: reason", for a result that needs no advice. 0 passes through. */
int failure_check(struct failure *failure, int error, const char *doing);
/* Logs the failure, if there is one, and returns its error. */
int failure_log(const struct failure *failure);

void failure_log_now(int error, const char *format, ...) PRINTF_LIKE(2);
/* Sets and logs in one step, where no caller has anything to decide. Yields `error`. */
#define log_failure(error, ...)                                                                    \
    ({                                                                                             \
        int logged_error = (error);                                                                \
        failure_log_now(logged_error, __VA_ARGS__);                                                \
        logged_error;                                                                              \
    })
