/* Finds the file that a request names: a path, a library's short name, or "" for the program. */
#pragma once

#include "host/child.h"
#include "sources/probes/probe_sites.h"

/* Logs its failures. */
int target_file_open(struct probe_sites *sites, const struct child_options *process,
                     const char *object, struct probe_file **file);
/* The program itself; NULL, in silence, if that is a script or cannot be read. */
struct probe_file *target_file_program(struct probe_sites *sites,
                                       const struct child_options *process);
