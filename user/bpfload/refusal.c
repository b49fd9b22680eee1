#include "bpfload/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "bpfload/kernel_btf.h"

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

char *refusal_explain(int error, char *out, size_t size)
{
    bool privileged =
        has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));

    if (!privileged)
        text_copy(out, size,
                  "tracing needs root, or CAP_BPF and CAP_PERFMON: run it with sudo, or "
                  "'setcap cap_bpf,cap_perfmon+ep' on the binary");
    else if (access(KERNEL_BTF, R_OK))
        text_copy(out, size,
                  "the kernel offers no BTF at " KERNEL_BTF ": tracing needs a kernel built "
                  "with CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    else if (error == -EPERM)
        text_copy(out, size,
                  "the kernel refused BPF despite the capabilities: a user namespace, a seccomp "
                  "filter or lockdown is in the way; in a container, add CAP_BPF and CAP_PERFMON "
                  "in the host's user namespace");
    else if (error == -ENOMEM)
        text_copy(out, size, "no memory for the BPF maps: ask for smaller rings, or fewer CPUs");
    else
        snprintf(out, size,
                 "the BPF programs did not load (%s): whylat needs Linux 6.1 or later; "
                 "WHYLAT_DEBUG=1 shows the kernel's reason",
                 strerror(-error));
    return out;
}
