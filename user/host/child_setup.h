/* Gives a command the surroundings that it would have had without whylat and sudo. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/cpu_mask.h"

/* What whylat changes in itself, and a command would inherit. Zeroed means leave it all. */
struct inheritance {
    bool captured;
    struct cpu_mask affinity;
    sigset_t ignored;
    sigset_t blocked;
};

void inheritance_capture(struct inheritance *inheritance);
void inheritance_restore(const struct inheritance *inheritance);

/*
 * Becomes `user` (a name or a number), or with NULL whoever called sudo, if anyone did: ids,
 * groups, HOME, USER and LOGNAME. Logs its failures.
 */
int child_become_user(const char *user);
/* The user that child_become_user would become. */
uid_t child_user_id(const char *user);
