/* Names in the kernel, its modules and its BPF programs. */
#pragma once

#include "symbols/object.h"

#define KERNEL_OBJECT "[kernel]"

struct kernel_symbols;

/* Reads a file like /proc/kallsyms. NULL when out of memory, on which the others work too. */
struct kernel_symbols *kernel_symbols_read(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols);

bool kernel_symbols_hidden(const struct kernel_symbols *symbols);
struct code_name kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address);
