#include "bpfload/kernel_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vector.h"

#define TRACEPOINT_PREFIX "btf_trace_"
#define HELPER_PREFIX "BPF_FUNC_"

/* A cache: parsing takes tens of milliseconds. */
static struct btf *kernel_btf;
static VECTOR(__u32) tracepoint_ids;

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

/* Stands in for a kernel without the tracepoint, and keeps whylat off one that gives trouble. */
static bool is_hidden(const char *tracepoint)
{
    const char *pattern = getenv("WHYLAT_HIDE_TRACEPOINTS");

    return pattern && fnmatch(pattern, tracepoint, FNM_EXTMATCH) == 0;
}

static int list_tracepoints(void)
{
    int error = 0;

    for (__u32 id = 1, count = btf__type_cnt(kernel_btf); id < count && !error; id++)
        if (btf_is_typedef(btf__type_by_id(kernel_btf, id)) &&
            text_starts_with(name_of(id), TRACEPOINT_PREFIX) &&
            !is_hidden(name_of(id) + strlen(TRACEPOINT_PREFIX)))
            error = vector_push(&tracepoint_ids, id);
    return error;
}

const struct btf *kernel_btf_get(void)
{
    if (kernel_btf)
        return kernel_btf;
    kernel_btf = map_kernel_btf() ?: btf__parse_raw(KERNEL_BTF);
    if (kernel_btf && list_tracepoints())
        kernel_btf_release();
    return kernel_btf;
}

void kernel_btf_release(void)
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

int kernel_tracepoint_arguments(const char *tracepoint)
{
    if (!kernel_btf_get())
        return -ENODATA;
    const struct btf_type *alias = find_tracepoint(tracepoint);
    if (!alias)
        return -ENOENT;
    const struct btf_type *pointer = btf__type_by_id(kernel_btf, alias->type);
    return btf_vlen(btf__type_by_id(kernel_btf, pointer->type)) - 1;
}

static const struct btf_type *find_type(const char *name, __u32 kind)
{
    int id = kernel_btf_get() ? btf__find_by_name_kind(kernel_btf, name, kind) : -ENODATA;

    return id > 0 ? btf__type_by_id(kernel_btf, (__u32)id) : NULL;
}

/* -1 if the enum lacks it. */
static long find_constant(const char *enumeration, const char *prefix, const char *rest)
{
    const struct btf_type *type = find_type(enumeration, BTF_KIND_ENUM);

    for (int i = 0; type && i < btf_vlen(type); i++) {
        const char *name = btf__name_by_offset(kernel_btf, btf_enum(type)[i].name_off);

        if (text_starts_with(name, prefix) && text_equal(name + strlen(prefix), rest))
            return btf_enum(type)[i].val;
    }
    return -1;
}

bool kernel_has_helper(const char *helper)
{
    return find_constant("bpf_func_id", HELPER_PREFIX, helper) >= 0;
}

static const struct btf_member *find_member(const struct btf_type *type, const char *field)
{
    for (int i = 0; type && i < btf_vlen(type); i++)
        if (text_equal(btf__name_by_offset(kernel_btf, btf_members(type)[i].name_off), field))
            return &btf_members(type)[i];
    return NULL;
}

bool kernel_has_field(const char *structure, const char *field)
{
    return find_member(find_type(structure, BTF_KIND_STRUCT), field);
}

/* Where a variable lies in each CPU's area, or -1. */
static long find_per_cpu(const struct btf_type *section, const char *name)
{
    for (int i = 0; section && i < btf_vlen(section); i++)
        if (text_equal(name_of(btf_var_secinfos(section)[i].type), name))
            return btf_var_secinfos(section)[i].offset;
    return -1;
}

static int from_run_queue(const char *variable, long inside)
{
    const struct btf_type *section = find_type(".data..percpu", BTF_KIND_DATASEC);
    long run_queue = find_per_cpu(section, "runqueues");
    long start = find_per_cpu(section, variable);

    return run_queue < 0 || start < 0 || inside < 0 ? 0 : (int)(start + inside - run_queue);
}

struct cpu_variables kernel_cpu_variables(void)
{
    long huge_fault = find_constant("vm_event_item", "", "THP_FAULT_ALLOC");
    const struct btf_member *timer =
        find_member(find_type("tick_sched", BTF_KIND_STRUCT), "sched_timer");

    return (struct cpu_variables){
        .interrupted_registers = from_run_queue("__irq_regs", 0),
        .tick_timer = from_run_queue("tick_cpu_sched",
                                     timer ? (long)BTF_MEMBER_BIT_OFFSET(timer->offset) / 8 : -1),
        /* From Linux 6.2 to 6.14 it is in a struct, behind the pointer to the current task. */
        .preempt_count =
            from_run_queue("__preempt_count", 0) ?: from_run_queue("pcpu_hot", sizeof(void *)),
        .steal_ns = from_run_queue("steal_time", 0),
        .huge_faults = from_run_queue("vm_event_states", huge_fault * (long)sizeof(long)),
    };
}
