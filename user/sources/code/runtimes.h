/* What the functions and threads of the C library and of language run times are. */
#pragma once

#include "sources/code/code_naming.h"
#include "symbols/object.h"

/* The frame for a name. Text stays the caller's, or is static. */
struct code_frame runtime_frame_of(const struct code_name *name);
/* The frame that a thread's name alone gives, or one without a name. */
struct code_frame runtime_frame_of_thread(const char *comm);

extern const char RUNTIME_PYTHON[];
