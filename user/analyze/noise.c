#include "analyze/noise.h"

#include <math.h>

#include "base/clock.h"

/* Standard errors to either side: Student's t for 20 slices, at 98%. */
#define ERRORS 2.54
/* Runs differ in ways that none shows alone: page placement, clock frequency, a VM's neighbours. */
#define LATENCY_FLOOR 0.025
#define AMOUNT_FLOOR 0.10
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
    return exp(fmax(sqrt(variance(levels, count)), LATENCY_FLOOR));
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

static int descending(const void *first, const void *second)
{
    return COMPARE(*(const double *)second, *(const double *)first);
}

/* A level that this run reached too often for the other, by chance, never to reach it. */
static double reached_often(const struct result_spread *spread, double share_of_iterations)
{
    double slices = ceil(log(EXTREME_CHANCE) / log(share_of_iterations));
    struct time_slices worst = spread->worst_ns;

    qsort(worst.values, SPREAD_SLICES, sizeof(worst.values[0]), descending);
    return slices >= 1 && slices <= SPREAD_SLICES ? worst.values[(int)slices - 1] : 0;
}

struct estimate noise_of_percentile(const struct histogram *histogram,
                                    const struct result_spread *spread, int which,
                                    uint64_t other_count)
{
    double count = (double)histogram->count;
    double below = spread_percents[which] / 100;
    double ranks = ERRORS * sqrt(count * below * (1 - below) * burstiness(&spread->above[which]));
    double low = value_at_rank(histogram, count * below - ranks);

    if ((double)other_count * (1 - below) < FEW_ABOVE)
        low = fmin(low, reached_often(spread, count / (count + (double)other_count)));
    return widened((double)histogram_percentile(histogram, spread_percents[which]), low,
                   value_at_rank(histogram, count * below + ranks), wander(spread));
}

struct estimate noise_of_mean(const struct histogram *histogram, const struct result_spread *spread)
{
    double count = (double)histogram->count;
    double mean = histogram_mean(histogram);
    double error = ERRORS * fmax(error_of_total(&spread->slow_ns) / count,
                                 count > 1 ? histogram_stddev(histogram) / sqrt(count) : mean);

    return widened(mean, mean - error, mean + error, wander(spread));
}

struct estimate noise_of_loss(const struct time_slices *lost, const struct extent *extent)
{
    double seconds = (double)(extent->last_ns - extent->first_ns) / NS_PER_SECOND;

    if (!lost || seconds <= 0)
        return (struct estimate){0};
    double rate = total(lost) / seconds;
    double error = ERRORS * error_of_total(lost) / seconds;
    return widened(rate, rate - error, rate + error, 1 + AMOUNT_FLOOR);
}

struct estimate noise_of_count(uint64_t count, double scale)
{
    /* The square root of a Poisson count has a deviation of one half. */
    double low = fmax(sqrt((double)count) - ERRORS / 2, 0);
    double high = sqrt((double)count) + ERRORS / 2;

    return widened((double)count * scale, low * low * scale, high * high * scale, 1 + AMOUNT_FLOOR);
}
