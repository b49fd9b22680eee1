/* Finds where a uprobe on a named function goes. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct function_site {
    uint64_t file_offset;
    char name[256]; /* demangled, with its parameters */
};

struct function_sites {
    VECTOR(struct function_site) list;
};

/*
 * Appends every function of an ELF file, or of its separate debug file, that `name` stands for:
 * a C or mangled name; "ns::Book::add(int)" for one overload; "ns::Book::add" or "Book::add" for
 * all. The compiler's copies (.constprop, .isra) count; its fragments (.cold, .part) do not.
 * Logs nothing. Returns 0 if there is one; -ESRCH if none; -ENOTSUP if it is only an indirect
 * function (IFUNC), whose address is its resolver's; -ENOEXEC for a file that is not ELF; or the
 * error of opening the file.
 */
int function_lookup(const char *path, const char *name, struct function_sites *sites);
