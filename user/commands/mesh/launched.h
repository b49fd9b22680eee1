/* A mesh under a launcher: each rank serves, and rank 0 also has them measure each other. */
#pragma once

#include <sys/types.h>

#include "commands/mesh/host_list.h"
#include "commands/mesh/launcher.h"
#include "flags/loop_flags.h"

struct launched {
    struct launcher launcher;
    pid_t server;
};

/* Starts this rank's server, with rank 0's token. Only rank 0 gets the hosts. Logs its failures. */
int launched_join(struct launched *launched, struct loop_flags *flags, struct host_list *hosts);
/* The other ranks wait here for rank 0. That gives up on a hung one, and exits with `status`. */
void launched_leave(const struct launched *launched, int status);
