/* --event-loop and --waits-in. The input is a struct event_loop_request. */
#pragma once

#include <argp.h>

extern const struct argp event_loop_options_argp;
