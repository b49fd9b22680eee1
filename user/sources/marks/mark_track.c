#include "sources/marks/mark_track.h"

#include "base/macros.h"

#define LONGEST_NS (1ULL << 60)
#define LARGEST_SQUARES 0x1p120

static uint64_t bucket_low(unsigned bucket)
{
    unsigned shift = SATURATING_SUB(bucket >> WHYLAT_SUB_BITS, 1U);

    return (uint64_t)(bucket - (shift << WHYLAT_SUB_BITS)) << shift;
}

static uint64_t bucket_high(unsigned bucket)
{
    return bucket + 1 < WHYLAT_BUCKETS ? bucket_low(bucket + 1) - 1 : LONGEST_NS;
}

/* The claimed extremes count only as far as a bucket bears them out. */
static void add_bucket(struct histogram *histogram, unsigned bucket, uint32_t count, uint64_t min,
                       uint64_t max)
{
    uint64_t low = CLAMP(min, bucket_low(bucket), bucket_high(bucket));
    uint64_t high = CLAMP(max, low, bucket_high(bucket));

    histogram->min = histogram->count ? MIN(histogram->min, low) : low;
    histogram->max = MAX(histogram->max, high);
    histogram->buckets[histogram_bucket_of(low + (high - low) / 2)] += count;
    histogram->count += count;
}

/* The program stores the extremes before the span, so they are read after it. */
static void take_bucket(const struct whylat_track *track, struct track_copy *copy,
                        struct histogram *histogram, unsigned bucket, uint32_t added)
{
    add_bucket(histogram, bucket, added, SHARED_READ(track->min_ns), SHARED_READ(track->max_ns));
    copy->buckets[bucket] += added;
}

static void take_sums(struct track_copy *copy, struct histogram *histogram, uint64_t sum_ns,
                      double squares)
{
    histogram->sum += sum_ns - copy->sum_ns;
    copy->sum_ns = sum_ns;
    if (squares > copy->sum_of_squares && squares < LARGEST_SQUARES) { /* false for NaN */
        histogram->sum_of_squares += (unsigned __int128)(squares - copy->sum_of_squares);
        copy->sum_of_squares = squares;
    }
}

void mark_track_collect(const struct whylat_track *track, struct track_copy *copy,
                        struct histogram *histogram)
{
    uint64_t count = SHARED_READ(track->count);
    uint32_t in_buckets = 0;
    double squares = 0;

    if (count == copy->count)
        return;
    copy->count = count;
    /* Before the buckets: if those lack the latest span, then these are from before it moved. */
    uint64_t last_ns = SHARED_READ(track->last_ns);
    uint64_t sum_ns = SHARED_READ(track->sum_ns);

    __atomic_load(&track->sum_of_squares, &squares, __ATOMIC_ACQUIRE);
    for (unsigned bucket = 0; bucket < WHYLAT_BUCKETS; bucket++) {
        uint32_t added = SHARED_READ(track->buckets[bucket]) - copy->buckets[bucket];

        if (added)
            take_bucket(track, copy, histogram, bucket, added);
        in_buckets += copy->buckets[bucket];
    }
    if ((uint32_t)count - in_buckets == 1) {
        take_bucket(track, copy, histogram, (unsigned)whylat_bucket_of(last_ns), 1);
        sum_ns += last_ns;
        squares += (double)last_ns * (double)last_ns;
    }
    take_sums(copy, histogram, sum_ns, squares);
}
