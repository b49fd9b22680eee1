/* Tells a span that hangs from one whose thread has ended, or whose program has run another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Set the first two fields, and `descriptor` to -1. */
struct mark_owner {
    pid_t pid;
    uint64_t inode; /* of the region */
    int descriptor; /* under which the program holds it, once found */
};

/* Whether the thread lives in the program that made the region. A tid of 0 stands for any. */
bool mark_owner_has_thread(struct mark_owner *owner, uint32_t tid);
