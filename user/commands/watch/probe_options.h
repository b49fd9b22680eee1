/* The probe of `watch` takes the flags of `run`, after "--". */
#pragma once

#include "commands/watch/watch_options.h"

/* argv[0] is ignored. A bad flag ends the program. Call it once. */
void watch_probe_parse(const char *host, int argc, char **argv, struct watch_options *options);
