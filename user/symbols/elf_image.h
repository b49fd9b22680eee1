/* One ELF file and its debug file, through libdw. Addresses are those that the file itself uses. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

#include "base/vector.h"

struct elf_image {
    Dwfl *session;
    Dwfl_Module *module;
    Elf *elf;
    const char *path;
    int root;
    int machine; /* EM_X86_64, ... */
    VECTOR(GElf_Phdr) segments;
};

/*
 * `fd`, `path` and `root` stay the caller's, and the image must not move. Returns 0, -ENOEXEC or
 * -ENOMEM; close it either way.
 */
int elf_image_open(struct elf_image *image, int fd, const char *path, int root);
void elf_image_close(struct elf_image *image);

/* These fail outside the loadable segments. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);
bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset);
/* Whether the address is in its code, data or bss. */
bool elf_image_holds(const struct elf_image *image, uint64_t address);

/* May be NULL. */
Elf_Scn *elf_image_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* Visits the name of each library that it needs, until `visit` returns an error. */
int elf_image_each_library(const struct elf_image *image,
                           int (*visit)(void *context, const char *name), void *context);
/* Visits each defined symbol, until `visit` returns an error. */
int elf_image_each_symbol(const struct elf_image *image,
                          int (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                          void *context);
