#pragma once

#include "symbols/elf_image.h"
#include "symbols/symbol_table.h"

/* Adds "memcpy@plt" for each stub that leads to another object. Returns 0 or -ENOMEM. */
int plt_add_symbols(const struct elf_image *image, struct symbol_table *table);
