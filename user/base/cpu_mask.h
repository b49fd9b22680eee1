/* A set of CPUs, as large as Linux allows; cpu_set_t stops at 1024. Zeroed means empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CPU_MASK_LIMIT 8192

struct cpu_mask {
    uint64_t words[CPU_MASK_LIMIT / 64];
};

void cpu_mask_add(struct cpu_mask *mask, int cpu);
void cpu_mask_remove(struct cpu_mask *mask, int cpu);
bool cpu_mask_has(const struct cpu_mask *mask, int cpu);
int cpu_mask_count(const struct cpu_mask *mask);
/* The first member above `cpu`, or -1. */
int cpu_mask_next(const struct cpu_mask *mask, int cpu);

#define cpu_mask_for_each(cpu, mask)                                                               \
    for (int(cpu) = cpu_mask_next(mask, -1); (cpu) >= 0; (cpu) = cpu_mask_next(mask, cpu))

/* The kernel's list form, "0-3,8". Returns 0 or -EINVAL. */
int cpu_mask_parse(const char *text, struct cpu_mask *mask);
char *cpu_mask_format(const struct cpu_mask *mask, char *out, size_t size);

/* The affinity of a thread (0: the caller). Return 0 or a negative errno. */
int cpu_mask_get_affinity(int tid, struct cpu_mask *mask);
int cpu_mask_set_affinity(int tid, const struct cpu_mask *mask);
