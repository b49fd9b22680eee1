#include "model/durations.h"

struct durations durations_of(const struct histogram *histogram)
{
    struct durations durations = {.sum_ns = histogram->sum};
    int coarse = 0;

    for (unsigned fine = 0; fine < HISTOGRAM_BUCKETS; fine++) {
        if (!histogram->buckets[fine])
            continue;
        while (coarse < DURATION_BUCKETS - 1 &&
               histogram_bucket_middle(fine) > durations_limit_ns(coarse))
            coarse++;
        durations.buckets[coarse] += histogram->buckets[fine];
    }
    return durations;
}
