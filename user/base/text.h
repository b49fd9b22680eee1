/* Keeps outside text (task names, symbols, a peer's strings) from acting as anything but text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies up to `length` bytes, spelling each byte that is not valid UTF-8 as \xNN. */
char *text_valid_utf8(const char *text, size_t length, char *out, size_t size);

/* As text_valid_utf8, and spells control and bidirectional characters too. NULL reads as "". */
char *text_printable(const char *text, char *out, size_t size);

/* For printf arguments; the copy lives to the end of the enclosing block. */
#define PRINTABLE(text) text_printable(text, (char[512]){0}, 512)

/* Copies what fits, and always terminates. */
void text_copy(char *out, size_t size, const char *text);

/* strcmp in which NULL sorts first. */
int text_compare(const char *a, const char *b);
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
/* The pattern is the shell's, with ksh's @(a|b). NULL text matches none. */
bool text_matches(const char *pattern, const char *text);

/* The ending of a regular noun after this number. */
static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
