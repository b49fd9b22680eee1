/* Names of system calls on the architecture that whylat was built for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The calls that a probed program makes on a probe's behalf. */
#define NAME_UPROBE "uprobe"
#define NAME_URETPROBE "uretprobe"

#define SYSCALL_NAME_SIZE 48

/* Writes the name, or "syscall_N" for an unknown number, to `buffer` and returns `buffer`.
 * `compat` selects the 32-bit table: i386 on x86-64, arm on arm64. */
const char *syscall_name(int number, bool compat, char *buffer, size_t size);
