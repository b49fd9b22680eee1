#include "explain/compare/noise.h"

#include <math.h>

#include "base/clock.h"

/* Standard errors to either side: Student's t for 20 slices, at 98%. */
#define ERRORS 2.54
/* Runs differ in ways that none shows alone: page placement, clock frequency, a VM's neighbours. */
static const double percentile_floors[SPREAD_PERCENTILES] = {1.025, 1.10, 1.15, 1.20, 1.20};
#define MEAN_FLOOR 1.04
#define TIME_FLOOR 1.15
#define COUNT_FLOOR 1.05
/* How unlikely it must be that chance gave all the worst iterations to one run. */
#define EXTREME_CHANCE 0.005
/* With fewer iterations above it, a percentile is as chancy as the maximum. */
#define FEW_ABOVE 10

static double total(const struct time_slices *slices)
{
    double sum = 0;

    for (int i = 0; i < SPREAD_SLICES; i++)
        sum += slices->values[i];
    return sum;
}

static double variance(const double *values, int count)
{
    double mean = 0;
    double squares = 0;

    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count > 1 ? squares / (count - 1) : 0;
}

static double error_of_total(const struct time_slices *slices)
{
    return sqrt(SPREAD_SLICES * variance(slices->values, SPREAD_SLICES));
}

/* 1 for events that come independently; the size of a burst for those that come together. */
static double burstiness(const struct time_slices *counts)
{
    double error = error_of_total(counts);

    return error > 0 ? fmax(error * error / total(counts), 1) : 1;
}

/* How far the usual latency wandered, as a factor. It wanders no less between two runs. */
static double wander(const struct result_spread *spread)
{
    double levels[SPREAD_SLICES];
    int count = 0;

    for (int i = 0; i < SPREAD_SLICES; i++)
        if (spread->usual_count.values[i] > 0)
            levels[count++] = spread->usual_log_ns.values[i] / spread->usual_count.values[i];
    return exp(sqrt(variance(levels, count)));
}

static struct estimate widened(double value, double low, double high, double factor)
{
    return (struct estimate){value, fmax(low, 0) / factor, high * factor};
}

static double value_at_rank(const struct histogram *histogram, double rank)
{
    double percent = 100 * rank / (double)histogram->count;

    return (double)histogram_percentile(histogram, CLAMP(percent, 0, 100));
}

static double seconds_of(const struct extent *extent)
{
    return (double)(extent->last_ns - extent->first_ns) / NS_PER_SECOND;
}

static int descending(const void *first, const void *second)
{
    return COMPARE(*(const double *)second, *(const double *)first);
}

/* A level that this run reached too often for the other, by chance, never to reach it. */
static double reached_often(const struct extent *own, const struct extent *other,
                            struct time_slices worst)
{
    double share = seconds_of(own) / (seconds_of(own) + seconds_of(other));
    double slices = ceil(log(EXTREME_CHANCE) / log(share));

    qsort(worst.values, SPREAD_SLICES, sizeof(worst.values[0]), descending);
    return slices >= 1 && slices <= SPREAD_SLICES ? worst.values[(int)slices - 1] : 0;
}

struct estimate noise_of_percentile(const struct histogram *histogram,
                                    const struct result_spread *spread, int which,
                                    const struct extent *other)
{
    double count = (double)histogram->count;
    double below = spread_percents[which] / 100;
    double ranks = ERRORS * sqrt(count * below * (1 - below) * burstiness(&spread->above[which]));
    double low = value_at_rank(histogram, count * below - ranks);

    if ((double)other->count * (1 - below) < FEW_ABOVE)
        low = fmin(low, reached_often(&spread->extent, other, spread->worst_ns));
    return widened((double)histogram_percentile(histogram, spread_percents[which]), low,
                   value_at_rank(histogram, count * below + ranks),
                   fmax(wander(spread), percentile_floors[which]));
}

struct estimate noise_of_mean(const struct histogram *histogram, const struct result_spread *spread)
{
    double count = (double)histogram->count;
    double mean = histogram_mean(histogram);
    double error = ERRORS * fmax(error_of_total(&spread->slow_ns) / count,
                                 count > 1 ? histogram_stddev(histogram) / sqrt(count) : mean);

    return widened(mean, mean - error, mean + error, fmax(wander(spread), MEAN_FLOOR));
}

struct estimate noise_of_loss(const struct time_slices *lost, const struct extent *extent)
{
    double seconds = seconds_of(extent);

    if (!lost || seconds <= 0)
        return (struct estimate){0};
    double rate = total(lost) / seconds;
    double error = ERRORS * error_of_total(lost) / seconds;
    return widened(rate, rate - error, rate + error, TIME_FLOOR);
}

struct estimate noise_of_count(uint64_t count, double scale)
{
    /* The square root of a Poisson count has a deviation of one half. */
    double low = fmax(sqrt((double)count) - ERRORS / 2, 0);
    double high = sqrt((double)count) + ERRORS / 2;

    return widened((double)count * scale, low * low * scale, high * high * scale, COUNT_FLOOR);
}
