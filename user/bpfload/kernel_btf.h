/* Asks the running kernel's BTF what it has. It is parsed at the first question, and kept. */
#pragma once

#include <stdbool.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;

/* NULL where the kernel has none. */
const struct btf *kernel_btf_get(void);
/* Frees it: it takes several MB. */
void kernel_btf_release(void);

/* The number of a tracepoint's arguments. -ENOENT if the kernel lacks it; -ENODATA without BTF. */
int kernel_tracepoint_arguments(const char *tracepoint);
/* By its name without "bpf_". The same test as HAS_HELPER() in bpf/features.bpf.h. */
bool kernel_has_helper(const char *helper);
bool kernel_has_field(const char *structure, const char *field);

/* How far these lie from a CPU's run queue. 0 where the BTF does not tell. */
struct cpu_variables {
    int interrupted_registers;
    int tick_timer;
    int preempt_count; /* these two are x86's */
    int steal_ns;
    int huge_faults;
};

struct cpu_variables kernel_cpu_variables(void);
