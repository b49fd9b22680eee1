/* Why a run or a session ended early, with the fix. The first failure stands: others follow it. */
#pragma once

#include "loop/engine.h"

/* Zeroed means none. */
struct run_failure {
    int error;
    char text[ENGINE_FAILURE_BYTES];
};

/* Returns the error that stands. */
int run_fail(struct run_failure *failure, int error, const char *format, ...) PRINTF_LIKE(3);
/* For a result that needs no advice: 0 passes through. */
int run_check(struct run_failure *failure, int error, const char *doing);
