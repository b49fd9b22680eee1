#include "base/rate_limit.h"

#include <stddef.h>

#include "base/macros.h"

bool rate_limit_admits(struct rate_limit *limit, uint64_t now_ns, uint64_t severity)
{
    if (!limit->allowance)
        return true;
    if (now_ns >= limit->period_end_ns)
        *limit = (struct rate_limit){limit->period_ns, limit->allowance,
                                     .period_end_ns = now_ns + limit->period_ns};
    size_t place = MIN(limit->allowance, (uint64_t)RATE_LIMIT_KEPT) - 1;

    if (limit->passed >= limit->allowance && severity / 2 <= limit->worst[place])
        return false;
    limit->passed++;
    if (severity <= limit->worst[place])
        return true;
    for (; place > 0 && limit->worst[place - 1] < severity; place--)
        limit->worst[place] = limit->worst[place - 1];
    limit->worst[place] = severity;
    return true;
}
