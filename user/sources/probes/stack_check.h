/* Looks at a thread's stack from outside, without stopping the thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a call that was entered with this stack pointer is known to be gone. */
bool stack_check_is_gone(uint32_t tid, uint64_t position, uint64_t return_address);
