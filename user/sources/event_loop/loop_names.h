/* Like threads share one result. Its name is theirs, with the syscall in which they wait for work.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/names.h"

#define GO_WAIT (-1) /* in place of a syscall */

/* "worker (futex)" for the threads worker-1 and worker-2. Without `comm`, /proc is asked. */
const char *loop_name_of(struct names *names, uint32_t tid, const char *comm, int call,
                         bool serves);
