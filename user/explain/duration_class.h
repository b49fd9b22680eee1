/* Durations in classes of an eighth of an octave. A class is a run of the histogram's buckets. */
#pragma once

#include "base/histogram.h"

#define DURATION_CLASS_BUCKETS 16U
#define DURATION_CLASSES (HISTOGRAM_BUCKETS / DURATION_CLASS_BUCKETS)

static inline unsigned duration_class_of(uint64_t ns)
{
    return histogram_bucket_of(ns) / DURATION_CLASS_BUCKETS;
}

/* The longest duration of a class. */
static inline uint64_t duration_class_top(unsigned class)
{
    return class + 1 < DURATION_CLASSES
               ? histogram_bucket_low((class + 1) * DURATION_CLASS_BUCKETS) - 1
               : UINT64_MAX;
}
