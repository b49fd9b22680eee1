/* Shares of a time. */
#pragma once

#include <stdint.h>

/* The product cannot overflow. A denominator of 0 gives 0. */
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}
