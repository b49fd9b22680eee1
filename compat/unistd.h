/* What <unistd.h> gained after glibc 2.28. */
#pragma once

#include_next <unistd.h>

#include <sys/syscall.h>

#ifdef __USE_GNU
#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(__NR_gettid))
#endif

#if !__GLIBC_PREREQ(2, 34)
#define close_range(first, last, flags) ((int)syscall(__NR_close_range, first, last, flags))
#endif
#endif
