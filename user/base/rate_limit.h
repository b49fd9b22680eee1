/* Lets a few things pass in each period. Slight ones never take the place of much worse ones. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RATE_LIMIT_KEPT 8

/* Set the first two fields, and zero the rest. */
struct rate_limit {
    uint64_t period_ns;
    uint64_t allowance; /* 0 is no limit */
    uint64_t period_end_ns;
    uint64_t passed;
    uint64_t worst[RATE_LIMIT_KEPT]; /* of those that passed, the worst first */
};

/*
 * Beyond the allowance, a thing is held back if as many have passed that were at least half as bad.
 * The bar doubles after each such few, so this soon ends.
 */
bool rate_limit_admits(struct rate_limit *limit, uint64_t now_ns, uint64_t severity);
