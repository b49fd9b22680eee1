/* Cached names of kernel functions, syscalls, cgroups and stacks, for the span decoder. */
#pragma once

#include "sources/spans/span_decoder.h"

struct kernel_function {
    const char *name; /* NULL for address 0 */
    bool is_transport;
};

struct kernel_function kernel_names_function(struct span_decoder *decoder, uint64_t address);
const char *kernel_names_syscall(struct span_decoder *decoder, int number, bool compat);
/* A record has only the start of a long name, such as a pod's. May be NULL. */
const char *kernel_names_cgroup(struct span_decoder *decoder, const char start[CGROUP_NAME_BYTES],
                                uint64_t id);
const char *kernel_names_stack(struct span_decoder *decoder, const struct record_stack *stack);
