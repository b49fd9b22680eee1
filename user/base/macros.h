#pragma once

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define CACHE_LINE 128 /* covers adjacent-line prefetch on x86 and the larger arm64 lines */

/* For MIN and MAX. */
#include <sys/param.h>

#define CLAMP(value, low, high) MIN(MAX(value, low), high)
/* a - b for unsigned values, stopping at zero. */
#define SATURATING_SUB(a, b) ((a) > (b) ? (a) - (b) : 0)
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
