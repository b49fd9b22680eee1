/* Source lines from DWARF. Zeroed means not read yet. */
#pragma once

#include "symbols/elf_image.h"

struct unit_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die unit;
};

struct source_lines {
    bool indexed;
    Dwarf_Addr bias;
    VECTOR(struct unit_range) ranges;
};

/* The file, or NULL. It lasts as long as the image. */
const char *source_lines_find(struct source_lines *lines, const struct elf_image *image,
                              uint64_t address, int *line);
void source_lines_free(struct source_lines *lines);
