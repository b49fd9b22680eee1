/* What a process has mapped, and the changes that the kernel reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A file whose inode is not known. */
#define MAPPING_ANY_INODE UINT64_MAX

struct file_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
    uint64_t device;
    uint64_t inode;   /* 0 for memory without a file */
    const char *path; /* or "[heap]", "[vdso]", "" */
    bool executable;
};

enum space_change_type {
    SPACE_MAP,
    SPACE_FORK,
    SPACE_EXEC,
    SPACE_EXIT, /* of the first thread; others may go on */
};

struct space_change {
    uint64_t time_ns;
    enum space_change_type type;
    uint32_t pid;
    uint32_t parent; /* of a fork */
    struct file_mapping mapping;
};
