#include "sources/spans/kernel_names.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/cgroup.h"
#include "host/syscall_names.h"
#include "spans.skel.h"

/* Each new process brings new stacks; the cache starts again when it has this many. */
#define MAX_CACHED_STACKS 16384

/* Gives "function", or "function [module]". */
static bool ask_kernel(struct spans_bpf *skeleton, uint64_t address, char *symbol, size_t size)
{
    int answers = bpf_iter_create(bpf_link__fd(skeleton->links.answer_name));

    if (answers < 0)
        return false;
    skeleton->bss->query.address = address;
    /* The program runs until there is enough for the first read; the second takes the rest. */
    ssize_t rest = read(answers, symbol, 1) == 1 ? read(answers, symbol + 1, size - 2) : -1;
    close(answers);
    if (rest < 0)
        return false;
    symbol[1 + rest] = '\0';
    char *offset = strchrnul(symbol, '+');
    const char *module = strchrnul(offset, ' ');
    memmove(offset, module, strlen(module) + 1);
    return true;
}

static bool is_soft_transport(const char *symbol)
{
    return strstr(symbol, "[rdma_rxe]") || strstr(symbol, "[siw]") ||
           text_starts_with(symbol, "rxe_") || text_starts_with(symbol, "siw_");
}

struct kernel_function kernel_names_function(struct span_decoder *decoder, uint64_t address)
{
    struct kernel_function *known = map_find(&decoder->functions, &address);
    char symbol[256];
    struct kernel_function function = {0};

    if (known || !address)
        return known ? *known : function;
    if (!ask_kernel(decoder->skeleton, address, symbol, sizeof(symbol))) {
        function.name = names_intern(decoder->names, "unnamed kernel function");
        return function;
    }
    function.name = names_intern(decoder->names, symbol);
    function.is_transport = is_soft_transport(symbol);
    known = map_insert(&decoder->functions, &address);
    if (known)
        *known = function;
    return function;
}

const char *kernel_names_syscall(struct span_decoder *decoder, int number, bool compat)
{
    const char **known = (unsigned)number < SPAN_CALLS ? &decoder->syscalls[compat][number] : NULL;
    char buffer[64];

    if (known && *known)
        return *known;
    const char *name =
        names_intern(decoder->names, syscall_name(number, compat, buffer, sizeof(buffer)));
    if (known)
        *known = name;
    return name;
}

const char *kernel_names_cgroup(struct span_decoder *decoder, const char start[CGROUP_NAME_BYTES],
                                uint64_t id)
{
    const char *name = names_intern_bytes(decoder->names, start, CGROUP_NAME_BYTES);
    bool is_cut = strnlen(start, CGROUP_NAME_BYTES) >= CGROUP_NAME_BYTES - 1;
    const char **known = name && is_cut ? map_insert(&decoder->cgroups, &id) : NULL;
    char path[PATH_MAX];

    /* The id may be of a version 1 hierarchy, and mean another cgroup in version 2. */
    if (known && !*known)
        *known = cgroup_path_of_id(id, path) && text_starts_with(basename(path), name)
                     ? names_intern(decoder->names, basename(path))
                     : name;
    return known ? *known : name;
}

/* The frames between the event and the helper that took the stack. */
static bool is_tracing_frame(const char *name)
{
    return text_starts_with(name, "bpf_prog_") || text_starts_with(name, "bpf_trace_run") ||
           text_starts_with(name, "__bpf_trace_") || text_starts_with(name, "__traceiter_") ||
           text_starts_with(name, "bpf_get_stackid");
}

static const char *name_frame(struct span_decoder *decoder, uint32_t pid, uint64_t address,
                              bool in_kernel)
{
    const struct stack_namer *namer = &decoder->stack_namer;

    if (in_kernel)
        return kernel_names_function(decoder, address).name;
    return namer->name_user_frame ? namer->name_user_frame(namer->context, pid, address) : NULL;
}

static void append_frames(struct span_decoder *decoder, const struct record_stack *stack,
                          bool in_kernel, char *text, size_t size)
{
    int map_fd = bpf_map__fd(decoder->skeleton->maps.stacks);
    int32_t id = in_kernel ? stack->kernel_id : stack->user_id;
    uint64_t frames[SPAN_STACK_DEPTH];

    if (id < 0 || bpf_map_lookup_elem(map_fd, &id, frames))
        return;
    for (int depth = SPAN_STACK_DEPTH - 1; depth >= 0; depth--) {
        if (!frames[depth])
            continue;
        const char *name = name_frame(decoder, stack->pid, frames[depth], in_kernel);
        size_t used = strlen(text);
        const char *separator = used ? ";" : "";

        if (!name)
            snprintf(text + used, size - used, "%s0x%" PRIx64, separator, frames[depth]);
        else if (!is_tracing_frame(name))
            snprintf(text + used, size - used, "%s%s", separator, name);
    }
}

const char *kernel_names_stack(struct span_decoder *decoder, const struct record_stack *stack)
{
    const char **known = map_find(&decoder->stack_texts, stack);
    char text[NAMES_MAX_LENGTH] = "";

    if (known)
        return *known;
    append_frames(decoder, stack, false, text, sizeof(text));
    append_frames(decoder, stack, true, text, sizeof(text));
    const char *frames = names_intern(decoder->names, text);
    if (decoder->stack_texts.count >= MAX_CACHED_STACKS)
        map_free(&decoder->stack_texts);
    known = map_insert(&decoder->stack_texts, stack);
    if (known)
        *known = frames;
    return frames;
}
