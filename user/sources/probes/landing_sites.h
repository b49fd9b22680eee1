/* Sites that tell when longjmp, an exception or a panic leaves calls behind. */
#pragma once

#include "sources/probes/probe_sites.h"

/* For the calls that a file and the program (which may be NULL) make. 0 or a negative errno. */
int landing_sites_add(struct probe_sites *sites, struct probe_file *file,
                      struct probe_file *program);
