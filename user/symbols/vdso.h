#pragma once

#include "symbols/elf_image.h"
#include "symbols/symbol_table.h"

/*
 * In many kernels a function of the vDSO is one jump, to a body that has no symbol. This gives each
 * such body the function's name, and the size that the unwind table has. Returns 0 or -ENOMEM.
 */
int vdso_add_bodies(const struct elf_image *image, struct symbol_table *table);
