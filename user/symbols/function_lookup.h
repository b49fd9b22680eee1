/* Finds the functions that a name stands for. */
#pragma once

#include "symbols/code_file.h"

/*
 * Appends the address of every such function of a file, or of its separate debug file: for a C, Go
 * or mangled name; "ns::Book::add(int)" for one overload; "ns::Book::add" or "Book::add" for all.
 * The compiler's copies (.constprop, .isra) count; its fragments (.cold, .part) do not. An indirect
 * function (IFUNC) stands for the code that it can pick.
 * Logs nothing. Returns 0 if there is one; -ESRCH if none; -ENOTSUP if an IFUNC picks code of
 * another file; or -ENOMEM.
 */
int function_lookup(const struct code_file *file, const char *name, struct addresses *found);
