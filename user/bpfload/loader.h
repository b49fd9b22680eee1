/* What loading any of our BPF objects takes: probing the kernel, and explaining a refusal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bpf_object;
struct bpf_program;

/* Joins the names of tracepoints that a kernel lacks, by ','. */
struct missing_list {
    char text[1024];
};

/* Sends libbpf's messages to the debug log and lifts the limit on open files. Call it first. */
void loader_prepare(void);

/*
 * Between open and load: turns off each tp_btf and raw_tp program whose tracepoint this kernel
 * lacks. `missing` may be NULL. Fails where the kernel has no BTF.
 */
int loader_disable_missing(struct bpf_object *object, struct missing_list *missing);
/* The number of arguments of a tracepoint, or a negative errno if the kernel lacks it. */
int loader_tracepoint_arguments(const char *tracepoint);

/*
 * Makes a load faster, by bpfload/slim_btf.h: open the object with `path` as its btf_custom_path if
 * that is usable, fill, load, and close.
 */
struct loader_shortcut {
    char path[32];
    int fd;
    bool usable;
};

struct loader_shortcut loader_shortcut_open(void);
int loader_shortcut_fill(const struct loader_shortcut *shortcut, const struct bpf_object *object);
void loader_shortcut_close(const struct loader_shortcut *shortcut);

/* Frees the kernel's BTF, several MB, which the calls above keep. */
void loader_release_btf(void);

/* The cause and the fix of a failed open, load or attach. */
char *loader_explain(int error, char *out, size_t size);

/* How often the kernel skipped the program because it was already running. */
uint64_t loader_program_misses(const struct bpf_program *program);

/* The inode of the caller's pid namespace, for task_pid_in(). 0 without /proc. */
uint32_t loader_pid_namespace(void);
/* The id of a version 2 cgroup, by path or relative to the mount, for task_under_cgroup(). */
int loader_cgroup_id(const char *path, uint64_t *id);
/* The same without a message; 0 if there is no such cgroup. */
uint64_t loader_find_cgroup(const char *path);
