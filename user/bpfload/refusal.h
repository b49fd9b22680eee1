/* Why the kernel refused a BPF object, and what to do about it. */
#pragma once

#include <stddef.h>

/* The cause and the fix of a failed open, load or attach. Returns `out`. */
char *refusal_explain(int error, char *out, size_t size);
