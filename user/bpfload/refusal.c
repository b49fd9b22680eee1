#include "bpfload/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/limits.h"
#include "bpfload/kernel_btf.h"
#include "host/small_file.h"

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static bool is_privileged(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

/* The weaker mode, which Secure Boot sets, takes nothing that whylat uses. */
static bool lockdown_hides_memory(void)
{
    char modes[128];

    return small_file_text(modes, sizeof(modes), "/sys/kernel/security/lockdown") == 0 &&
           strstr(modes, "[confidentiality]");
}

/* Before Linux 5.11. There libbpf has lifted the limit, unless it may not. */
static bool locked_memory_limits_maps(struct rlimit *limit)
{
    return getrlimit(RLIMIT_MEMLOCK, limit) == 0 && limit->rlim_cur != RLIM_INFINITY &&
           kernel_has_field("bpf_map_memory", "user");
}

int refusal_explain(struct failure *failure, int error)
{
    struct rlimit locked;
    /* libbpf takes a probe that failed for want of a descriptor for a feature that is missing. */
    int shortage = error == -EMFILE || error == -ENFILE ? error : limits_check_spare_files();

    if (shortage)
        return failure_check(failure, shortage, "load the BPF programs");
    if (!is_privileged())
        return failure_set(failure, error,
                           "tracing needs root, or CAP_BPF and CAP_PERFMON: run it with sudo, or "
                           "'setcap cap_bpf,cap_perfmon+ep' on the binary");
    if (error == -ENOMEM)
        return failure_set(failure, error,
                           "no memory for the BPF maps: ask for smaller rings, or fewer CPUs");
    if (lockdown_hides_memory())
        return failure_set(
            failure, error,
            "the kernel is in lockdown (confidentiality), so BPF may not read its memory: "
            "boot with lockdown=integrity, which whylat works with");
    if (access(KERNEL_BTF, R_OK))
        return failure_set(failure, error,
                           "the kernel offers no BTF at " KERNEL_BTF
                           ": tracing needs a kernel built "
                           "with CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    if (error == -EPERM && locked_memory_limits_maps(&locked))
        return failure_set(
            failure, error,
            "this kernel counts BPF maps as locked memory, which is limited to %llu KiB: run "
            "it with sudo, add CAP_SYS_RESOURCE, or raise 'ulimit -l' (LimitMEMLOCK in a "
            "service)",
            (unsigned long long)locked.rlim_cur / 1024);
    if (error == -EPERM)
        return failure_set(
            failure, error,
            "the kernel refused BPF despite the capabilities: a user namespace or a seccomp "
            "filter is in the way; in a container, add CAP_BPF and CAP_PERFMON in the "
            "host's user namespace");
    if (kernel_btf_get() && !kernel_has_helper("per_cpu_ptr"))
        return failure_set(failure, error,
                           "this kernel's BPF is too old: whylat needs that of Linux 5.10");
    failure_set(failure, error,
                "the BPF programs did not load (%s): WHYLAT_DEBUG=1 shows the kernel's reason",
                strerror(-error));
    /* Where memory is limited, libbpf reports a failed allocation as one of several errors. */
    limits_explain(-ENOMEM, failure->text, sizeof(failure->text));
    return failure->error;
}

int refusal_log(int error)
{
    struct failure failure = {0};

    refusal_explain(&failure, error);
    failure_log(&failure);
    return error;
}
