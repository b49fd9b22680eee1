/* Why the kernel refused a BPF object, and what to do about it. */
#pragma once

#include "base/failure.h"

/* Sets the cause and the fix of a failed open, load or attach. Returns the failure's error. */
int refusal_explain(struct failure *failure, int error);
/* The same, and logs it. */
int refusal_log(int error);
