/* Lets a few things pass in each period, and never holds back one that is much worse than they. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the first two fields, and zero the rest. */
struct rate_limit {
    uint64_t period_ns;
    uint64_t allowance; /* 0 is no limit */
    uint64_t period_end_ns;
    uint64_t passed;
    uint64_t worst;
};

/* Beyond the allowance, each must be more than twice the worst so far, which soon ends. */
static inline bool rate_limit_admits(struct rate_limit *limit, uint64_t now_ns, uint64_t severity)
{
    if (now_ns >= limit->period_end_ns) {
        limit->period_end_ns = now_ns + limit->period_ns;
        limit->passed = limit->worst = 0;
    }
    if (limit->allowance && limit->passed >= limit->allowance && severity / 2 <= limit->worst)
        return false;
    limit->passed++;
    limit->worst = severity > limit->worst ? severity : limit->worst;
    return true;
}
