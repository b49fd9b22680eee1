#include "base/histogram.h"

#include <math.h>

#include "base/macros.h"

static unsigned shift_of(unsigned bucket)
{
    return SATURATING_SUB(bucket >> HISTOGRAM_SUB_BITS, 1U);
}

uint64_t histogram_bucket_low(unsigned bucket)
{
    unsigned shift = shift_of(bucket);

    return (uint64_t)(bucket - (shift << HISTOGRAM_SUB_BITS)) << shift;
}

uint64_t histogram_bucket_middle(unsigned bucket)
{
    return histogram_bucket_low(bucket) + (1ULL << shift_of(bucket)) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    /* The margin keeps 99.9% of 1000 from rounding up to rank 1000. */
    uint64_t rank = (uint64_t)ceil(percent / 100 * (double)histogram->count * (1 - 1e-14));
    uint64_t seen = 0;

    if (rank >= histogram->count)
        return histogram->max;
    if (rank <= 1)
        return histogram->min;
    for (unsigned bucket = histogram_bucket_of(histogram->min); bucket < HISTOGRAM_BUCKETS;
         bucket++) {
        seen += histogram->buckets[bucket];
        if (seen >= rank) {
            uint64_t middle = histogram_bucket_middle(bucket);
            return CLAMP(middle, histogram->min, histogram->max);
        }
    }
    return histogram->max;
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->count ? (double)histogram->sum / (double)histogram->count : 0;
}

double histogram_stddev(const struct histogram *histogram)
{
    if (histogram->count < 2)
        return 0;
    long double count = histogram->count;
    long double mean = histogram->sum / count;
    long double variance = (long double)histogram->sum_of_squares / count - mean * mean;
    return variance > 0 ? (double)sqrtl(variance) : 0;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return;
    into->min = into->count ? MIN(into->min, from->min) : from->min;
    into->max = MAX(into->max, from->max);
    into->count += from->count;
    into->sum += from->sum;
    into->sum_of_squares += from->sum_of_squares;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        into->buckets[bucket] += from->buckets[bucket];
}
