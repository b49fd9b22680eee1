/*
 * Interned text. Every string in the model comes from one table, lives as long as it, is valid
 * UTF-8, and can be compared by pointer. It may hold control characters: print it with PRINTABLE.
 * A table belongs to one thread.
 */
#pragma once

#include <stddef.h>

#include "base/macros.h"

#define NAMES_MAX_LENGTH 8192
#define NAMES_DEFAULT_LIMIT (32U << 20)
/* What new text reads as once the table has reached its limit. */
#define NAMES_OVERFLOW "(too many names)"

struct names;

struct names *names_new(size_t limit_bytes);
void names_free(struct names *names);
size_t names_bytes(const struct names *names);

/* NULL and "" give NULL. Text ends at `length` or its first NUL. */
const char *names_intern(struct names *names, const char *text);
const char *names_intern_bytes(struct names *names, const char *text, size_t length);
const char *names_format(struct names *names, const char *format, ...) PRINTF_LIKE(2);
