/* The table of functions that Go's runtime needs, and that a stripped program therefore keeps. */
#pragma once

#include <gelf.h>

/*
 * Visits the functions in a .gopclntab section of Go 1.18 or later, until `visit` returns an error.
 * `text` is the address of .text.
 */
int go_functions_each(const unsigned char *table, size_t size, uint64_t text,
                      int (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                      void *context);
