/* A coarse histogram, small enough for the kernel to keep and for Prometheus to store. */
#pragma once

#include "base/histogram.h"

#define DURATION_BUCKETS 22

/* Bucket N holds durations of at most 2^N us; the last one holds the rest. Zeroed means empty. */
struct durations {
    uint64_t buckets[DURATION_BUCKETS];
    uint64_t sum_ns;
};

static inline uint64_t durations_limit_ns(int bucket)
{
    return 1000ULL << bucket;
}

struct durations durations_of(const struct histogram *histogram);
