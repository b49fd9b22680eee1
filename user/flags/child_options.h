/*
 * An argp child for "[--user USER] -- COMMAND..." and "-p PID". Its input is a zeroed struct
 * child_options. Parse with ARGP_IN_ORDER, so that the command's own flags need no "--" before
 * them. It refuses both targets at once; whether one is needed is the parent's to say.
 */
#pragma once

#include <argp.h>

#include "host/child.h"

extern const struct argp child_argp;
