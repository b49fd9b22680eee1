/* Adds what a track has counted since the last look to a histogram. Its numbers can be anything. */
#pragma once

#include "base/histogram.h"
#include "whylat/mark_layout.h"

/* Reads a field that the program can change at any moment: exactly once. */
#define SHARED_READ(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define SHARED_WRITE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

/* What has been taken from a track so far. Zeroed means nothing. */
struct track_copy {
    uint64_t count;
    uint64_t sum_ns;
    double sum_of_squares;
    uint32_t buckets[WHYLAT_BUCKETS];
};

void mark_track_collect(const struct whylat_track *track, struct track_copy *copy,
                        struct histogram *histogram);
