/* What every BPF object needs around its load. */
#pragma once

#include <stdint.h>

struct bpf_map;
struct bpf_object;
struct bpf_program;

/* Joins the names of tracepoints that a kernel lacks, by ','. */
struct missing_list {
    char text[1024];
};

/* Sends libbpf's messages to the debug log. Call it first. */
void loader_prepare(void);

/* NULL for a program that is not on a tracepoint. */
const char *loader_tracepoint_of(const struct bpf_program *program);
/*
 * Between open and load: turns off each tp_btf and raw_tp program whose tracepoint this kernel
 * lacks. `missing` may be NULL. Fails where the kernel has no BTF.
 */
int loader_disable_missing(struct bpf_object *object, struct missing_list *missing);

/* How often the kernel skipped the program because it was already running. */
uint64_t loader_program_misses(const struct bpf_program *program);

/* Maps a whole array, which children do not inherit. On failure it sets `error` and gives NULL. */
void *loader_mmap(const struct bpf_map *array, int protection, int *error);
