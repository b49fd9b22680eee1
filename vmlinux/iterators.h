/* The contexts of iterator programs. */
#pragma once

#include "task.h"

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;

struct bpf_iter__bpf_map {
    struct bpf_iter_meta *meta;
} KERNEL_TYPE;
