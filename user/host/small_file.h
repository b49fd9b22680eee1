/* One-value files of procfs and sysfs. Each returns 0 or a negative errno, and logs nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cpu_mask.h"
#include "base/macros.h"

/* Reads what fits, without trailing white space. `out` is "" on failure. */
int small_file_text(char *out, size_t size, const char *path_format, ...) PRINTF_LIKE(3);
int small_file_number(int64_t *value, const char *path_format, ...) PRINTF_LIKE(2);
int small_file_cpus(struct cpu_mask *mask, const char *path_format, ...) PRINTF_LIKE(2);
