#pragma once

#include "symbols/elf_image.h"
#include "symbols/symbol_table.h"

/* Adds "memcpy@plt" for each stub that leads to another object. Returns 0 or -ENOMEM. */
int plt_add_symbols(const struct elf_image *image, struct symbol_table *table);
/* The address of the stub that leads to a function; 0 if there is none, or no memory. */
uint64_t plt_stub_of(const struct elf_image *image, const char *function);
