/* What <sys/mman.h> gained after glibc 2.28. An older kernel answers these with EINVAL. */
#pragma once

#include_next <sys/mman.h>

#ifndef MADV_PAGEOUT
#define MADV_COLD 20
#define MADV_PAGEOUT 21
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
