/*
 * A log-linear histogram of nanoseconds: 128 buckets to an octave, so a percentile is within
 * 0.4%. Extremes, mean and deviation are exact. Zeroed means empty; it holds no pointers, so it
 * can live in shared memory.
 */
#pragma once

#include <stdint.h>

#define HISTOGRAM_SUB_BITS 7
#define HISTOGRAM_VALUE_BITS 46 /* 19 hours; longer values share the last bucket */
#define HISTOGRAM_BUCKETS ((HISTOGRAM_VALUE_BITS - HISTOGRAM_SUB_BITS + 1) << HISTOGRAM_SUB_BITS)

struct histogram {
    unsigned __int128 sum_of_squares;
    uint64_t count;
    uint64_t sum;
    uint64_t min;
    uint64_t max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline unsigned histogram_bucket_of(uint64_t value)
{
    if (value >> HISTOGRAM_VALUE_BITS)
        return HISTOGRAM_BUCKETS - 1;
    unsigned shift = 63 - HISTOGRAM_SUB_BITS - __builtin_clzll(value | 1U << HISTOGRAM_SUB_BITS);
    return (shift << HISTOGRAM_SUB_BITS) + (unsigned)(value >> shift);
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    if (value < histogram->min || !histogram->count)
        histogram->min = value;
    if (value > histogram->max)
        histogram->max = value;
    histogram->buckets[histogram_bucket_of(value)]++;
    histogram->sum += value;
    histogram->sum_of_squares += (unsigned __int128)value * value;
    histogram->count++;
}

/* The smallest value of a bucket, and the one that stands for all of its values. */
uint64_t histogram_bucket_low(unsigned bucket);
uint64_t histogram_bucket_middle(unsigned bucket);

/* Nearest rank; `percent` is 0 to 100. These read 0 for an empty histogram. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
double histogram_mean(const struct histogram *histogram);
double histogram_stddev(const struct histogram *histogram);

void histogram_merge(struct histogram *into, const struct histogram *from);
