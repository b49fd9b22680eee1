/* From glibc 2.34, <signal.h> brings <unistd.h> with it, and code comes to rely on that. */
#pragma once

#include_next <signal.h>

#include <unistd.h>
