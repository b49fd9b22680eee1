#include "bpfload/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "bpfload/kernel_btf.h"

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return log_is_verbose() && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

void loader_prepare(void)
{
    libbpf_set_print(print_libbpf);
}

const char *loader_tracepoint_of(const struct bpf_program *program)
{
    const char *section = bpf_program__section_name(program);

    return text_starts_with(section, "tp_btf/") || text_starts_with(section, "raw_tp/")
               ? strchr(section, '/') + 1
               : NULL;
}

int loader_disable_missing(struct bpf_object *object, struct missing_list *missing)
{
    struct bpf_program *program = NULL;

    if (!kernel_btf_get())
        return -ENODATA;
    bpf_object__for_each_program (program, object) {
        const char *tracepoint = loader_tracepoint_of(program);

        if (!tracepoint || !bpf_program__autoload(program) ||
            kernel_tracepoint_arguments(tracepoint) >= 0)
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

uint64_t loader_program_misses(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 length = sizeof(info);
    int fd = bpf_program__fd(program);

    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &length) == 0 ? info.recursion_misses : 0;
}

void *loader_mmap(const struct bpf_map *array, int protection, int *error)
{
    size_t size = (size_t)bpf_map__value_size(array) * bpf_map__max_entries(array);
    void *bytes = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(array), 0);

    if (bytes == MAP_FAILED)
        *error = -errno;
    else
        madvise(bytes, size, MADV_DONTFORK);
    return bytes == MAP_FAILED ? NULL : bytes;
}
