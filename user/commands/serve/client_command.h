/* What `serve` prints when it starts: the command for its client. */
#pragma once

#include "flags/loop_flags.h"

/* Makes up a token unless the flags hold one. Returns 0, or a negative errno that it has logged. */
int client_command_make_token(struct loop_flags *flags);
void client_command_print(const struct loop_flags *flags, bool token_is_new, int listener);
