/* What `serve` prints when it starts: the command for its client. */
#pragma once

#include "flags/loop_flags.h"

void client_command_print(const struct loop_flags *flags, bool token_is_new, int listener);
