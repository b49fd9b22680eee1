#include "bpfload/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/vector.h"
#include "bpfload/slim_btf.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define TRACEPOINT_PREFIX "btf_trace_"

/* A cache: parsing takes tens of milliseconds. */
static struct btf *kernel_btf;
static VECTOR(__u32) tracepoint_ids;

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return log_is_verbose() && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

void loader_prepare(void)
{
    struct rlimit files;

    libbpf_set_print(print_libbpf);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Linux 6.16 and later let the file be mapped; reading it takes a syscall for each page. */
static struct btf *map_kernel_btf(void)
{
    int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    struct btf *btf = NULL;
    struct stat status;

    if (fd < 0)
        return NULL;
    size_t size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED) {
        btf = btf__new(bytes, (__u32)size);
        munmap(bytes, size);
    }
    close(fd);
    return btf;
}

static const char *name_of(__u32 id)
{
    return btf__name_by_offset(kernel_btf, btf__type_by_id(kernel_btf, id)->name_off);
}

static int list_tracepoints(void)
{
    int error = 0;

    for (__u32 id = 1, count = btf__type_cnt(kernel_btf); id < count && !error; id++)
        if (btf_is_typedef(btf__type_by_id(kernel_btf, id)) &&
            text_starts_with(name_of(id), TRACEPOINT_PREFIX))
            error = vector_push(&tracepoint_ids, id);
    return error;
}

static int need_btf(void)
{
    if (kernel_btf)
        return 0;
    kernel_btf = map_kernel_btf() ?: btf__parse_raw(KERNEL_BTF);
    if (kernel_btf && list_tracepoints())
        loader_release_btf();
    return kernel_btf ? 0 : -ENODATA;
}

struct loader_shortcut loader_shortcut_open(void)
{
    struct loader_shortcut shortcut = {.fd = memfd_create("whylat-btf", MFD_CLOEXEC)};

    snprintf(shortcut.path, sizeof(shortcut.path), "/proc/self/fd/%d", shortcut.fd);
    shortcut.usable = shortcut.fd >= 0 && access(shortcut.path, R_OK) == 0;
    return shortcut;
}

int loader_shortcut_fill(const struct loader_shortcut *shortcut, const struct bpf_object *object)
{
    if (!shortcut->usable)
        return 0;
    return need_btf() ?: slim_btf_write(shortcut->fd, kernel_btf, bpf_object__btf(object));
}

void loader_shortcut_close(const struct loader_shortcut *shortcut)
{
    if (shortcut->fd >= 0)
        close(shortcut->fd);
}

void loader_release_btf(void)
{
    btf__free(kernel_btf);
    kernel_btf = NULL;
    vector_free(&tracepoint_ids);
}

static const struct btf_type *find_tracepoint(const char *tracepoint)
{
    vector_for_each (id, &tracepoint_ids)
        if (text_equal(name_of(*id) + strlen(TRACEPOINT_PREFIX), tracepoint))
            return btf__type_by_id(kernel_btf, *id);
    return NULL;
}

int loader_tracepoint_arguments(const char *tracepoint)
{
    if (need_btf())
        return -ENODATA;
    const struct btf_type *alias = find_tracepoint(tracepoint);
    if (!alias)
        return -ENOENT;
    const struct btf_type *pointer = btf__type_by_id(kernel_btf, alias->type);
    return btf_vlen(btf__type_by_id(kernel_btf, pointer->type)) - 1;
}

int loader_disable_missing(struct bpf_object *object, struct missing_list *missing)
{
    struct bpf_program *program = NULL;

    if (need_btf())
        return -ENODATA;
    bpf_object__for_each_program (program, object) {
        const char *section = bpf_program__section_name(program);
        bool on_tracepoint =
            text_starts_with(section, "tp_btf/") || text_starts_with(section, "raw_tp/");

        if (!on_tracepoint || !bpf_program__autoload(program))
            continue;
        const char *tracepoint = strchr(section, '/') + 1;
        if (find_tracepoint(tracepoint))
            continue;
        bpf_program__set_autoload(program, false);
        if (missing) {
            size_t used = strlen(missing->text);
            snprintf(missing->text + used, sizeof(missing->text) - used, "%s%s", used ? "," : "",
                     tracepoint);
        }
    }
    return 0;
}

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

char *loader_explain(int error, char *out, size_t size)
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

uint64_t loader_program_misses(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 length = sizeof(info);
    int fd = bpf_program__fd(program);

    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &length) == 0 ? info.recursion_misses : 0;
}

uint32_t loader_pid_namespace(void)
{
    struct stat status;

    return stat("/proc/self/ns/pid", &status) ? 0 : (uint32_t)status.st_ino;
}

uint64_t loader_find_cgroup(const char *path)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};

    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        char full[PATH_MAX];
        struct statfs filesystem;
        struct stat status;

        snprintf(full, sizeof(full), "%s%s", roots[i], path);
        if (statfs(full, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC &&
            stat(full, &status) == 0 && S_ISDIR(status.st_mode))
            return status.st_ino;
    }
    return 0;
}

int loader_cgroup_id(const char *path, uint64_t *id)
{
    *id = loader_find_cgroup(path);
    if (*id)
        return 0;
    return log_failure(-ENOENT,
                       "'%s' is not a version 2 cgroup; give a folder under /sys/fs/cgroup, as "
                       "the line '0::' of /proc/PID/cgroup names it",
                       path);
}
