/* Comparisons for qsort. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

static inline int order_u32(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static inline int order_u64(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
