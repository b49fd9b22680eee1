/* The process's resource limits. */
#pragma once

#include <stddef.h>

/* Raises the soft limits on open files and locked memory to the hard ones. Call it once, first. */
void limits_raise(void);
/* Puts them back, for a program that whylat runs. It is safe between fork and exec. */
void limits_restore(void);

/*
 * Returns -EMFILE unless a few descriptors are still free. Names and settings are read from files
 * during a measurement, and they would be missing without a word.
 */
int limits_check_spare_files(void);

/* Adds to `text` the limit that can cause `error`, and how to raise it. Most errors have none. */
void limits_explain(int error, char *text, size_t size);
