/* A measurement on the terminal: Ctrl-C, the progress line, the report and the exit status. */
#pragma once

#include "flags/loop_flags.h"

int measure_and_report(struct loop_flags *flags);
