/* Names the user-space frames of running processes, from /proc/PID/maps. */
#pragma once

#include <stdint.h>

struct frame_namer;

struct frame_namer *frame_namer_new(void);
void frame_namer_free(struct frame_namer *namer);

/* Optional: reads a process's mappings now, so that its frames keep their names once it is gone. */
void frame_namer_learn(struct frame_namer *namer, uint32_t pid);

/*
 * Fits struct stack_namer, with the namer as its context. Gives "function", else "object+0x1a2b",
 * else NULL. The text lasts until the next call.
 */
const char *frame_namer_name(void *context, uint32_t pid, uint64_t address);
