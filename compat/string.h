/* What <string.h> gained after glibc 2.28. */
#pragma once

#include_next <string.h>

#if !__GLIBC_PREREQ(2, 32)
/* The numbers are the same on x86-64 and arm64. */
static inline const char *sigabbrev_np(int number)
{
    static const char *const names[] = {
        NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
        "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
        "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};

    return (unsigned)number < sizeof(names) / sizeof(names[0]) ? names[number] : NULL;
}
#endif
