#include "host/syscall_names.h"

#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __aarch64__
#define COMPAT_ARCHITECTURE SCMP_ARCH_ARM
#else
#define COMPAT_ARCHITECTURE SCMP_ARCH_X86
#endif

/* x86-64 only, and newer than libseccomp 2.5; other architectures leave these numbers unused. */
#define URETPROBE 335
#define UPROBE 336

const char *syscall_name(int number, bool compat, char *buffer, size_t size)
{
    uint32_t architecture = compat ? COMPAT_ARCHITECTURE : SCMP_ARCH_NATIVE;
    /* libseccomp gives negative numbers to calls that an architecture lacks. */
    char *name = number < 0 ? NULL : seccomp_syscall_resolve_num_arch(architecture, number);

    if (name)
        snprintf(buffer, size, "%s", name);
    else if (!compat && (number == URETPROBE || number == UPROBE))
        snprintf(buffer, size, "%s", number == UPROBE ? NAME_UPROBE : NAME_URETPROBE);
    else
        snprintf(buffer, size, "syscall_%d", number);
    free(name);
    return buffer;
}
