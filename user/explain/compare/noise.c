#include "explain/compare/noise.h"

#include <math.h>

/* Standard errors to either side: Student's t for 20 slices, at 98%. */
#define ERRORS 2.54
/* With fewer iterations above it, a percentile is as chancy as the maximum. */
#define FEW_ABOVE 10

/*
 * Runs differ in ways that none shows alone: page placement, clock frequency, a VM's neighbours.
 * These factors widen a range at both ends.
 */
static const double percentile_floors[SPREAD_PERCENTILES] = {1.025, 1.10, 1.15, 1.20, 1.20};
#define MEAN_FLOOR 1.04
#define VM_FLOOR 1.10
#define TIME_FLOOR 1.15
#define WORK_FLOOR 1.05
#define INTERRUPT_FLOOR 1.5
/* The number of iterations in a tail. */
#define TAIL_FLOOR 2
/* A short kernel event costs this much more with cold caches, but only up to COLD_NS. */
#define COLD_FLOOR 1.7
#define COLD_NS 100000
/* Some clocks advance in such steps. */
#define CLOCK_STEP_NS 10
/* A hypervisor puts two vCPUs on one cache in one run, and on two in the next. */
#define VCPU_DISTANCE_NS 200

/* Of n events in one burst, (sqrt(n) - BURST_ERRORS)^2 are sure, divided by a floor. */
#define BURST_ERRORS 1.5
#define BURST_LEAST 4
#define BURST_FLOOR 1.3
/* Stalls come in bursts on a host where nothing has changed. */
#define STALL_BURST_FLOOR 5

/* A cause's change matters above these parts of what the quieter and the noisier run lost. */
#define QUIETER_PART 0.05
#define NOISIER_PART 0.01
/* This much in a second always matters. */
#define MATTERS_NS 2e6

/* How unlikely it must be that chance gave all the worst iterations to one run. */
#define EXTREME_CHANCE 0.005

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

static int descending(const void *first, const void *second)
{
    return COMPARE(*(const double *)second, *(const double *)first);
}

/* A level that this run reached too often for the other, by chance, never to reach it. */
static double reached_often(const struct extent *own, const struct extent *other,
                            struct time_slices worst)
{
    double share = extent_seconds(own) / (extent_seconds(own) + extent_seconds(other));
    double slices = ceil(log(EXTREME_CHANCE) / log(share));

    qsort(worst.values, SPREAD_SLICES, sizeof(worst.values[0]), descending);
    return slices >= 1 && slices <= SPREAD_SLICES ? worst.values[(int)slices - 1] : 0;
}

static double cold_slack(double ns)
{
    return fmin((COLD_FLOOR - 1) * fmax(ns, 0), COLD_NS);
}

/* Widens a latency by what moves all of a run's iterations together. */
static struct estimate with_drift(const struct noise_input *input, struct estimate latency,
                                  double factor)
{
    double slack_ns = input->in_vm && input->both_ends_here ? VCPU_DISTANCE_NS : CLOCK_STEP_NS;

    factor = fmax(fmax(factor, wander(input->spread)), input->in_vm ? VM_FLOOR : 1);
    return (struct estimate){latency.value,
                             fmax(fmin(latency.low / factor, latency.low - slack_ns), 0),
                             fmax(latency.high * factor, latency.high + slack_ns)};
}

struct estimate noise_of_percentile(const struct noise_input *input, int which)
{
    const struct histogram *histogram = input->histogram;
    const struct result_spread *spread = input->spread;
    double count = (double)histogram->count;
    double below = spread_percents[which] / 100;
    double above = count * (1 - below);
    double ranks = ERRORS * sqrt(above * below * burstiness(&spread->above[which]));
    double tail_factor = below > 0.5 ? TAIL_FLOOR : 1;
    double median = (double)histogram_percentile(histogram, 50);
    double low = value_at_rank(histogram, count - fmax(above + ranks, above * tail_factor));
    double high = value_at_rank(histogram, count - fmin(above - ranks, above / tail_factor));

    if ((double)input->other->count * (1 - below) < FEW_ABOVE)
        low = fmin(low, reached_often(&spread->extent, input->other, spread->worst_ns));
    if (below > 0.5) {
        low -= cold_slack((low - median) / COLD_FLOOR);
        high += cold_slack(high - median);
    }
    double value = (double)histogram_percentile(histogram, spread_percents[which]);
    return with_drift(input, (struct estimate){value, low, high}, percentile_floors[which]);
}

struct estimate noise_of_mean(const struct noise_input *input)
{
    const struct histogram *histogram = input->histogram;
    double count = (double)histogram->count;
    double mean = histogram_mean(histogram);
    double error = ERRORS * fmax(error_of_total(&input->spread->slow_ns) / count,
                                 count > 1 ? histogram_stddev(histogram) / sqrt(count) : mean);

    return with_drift(input, (struct estimate){mean, mean - error, mean + error}, MEAN_FLOOR);
}

/* The part of this run that the other was long enough to see. */
static double seen_by_other(const struct noise_input *input)
{
    return fmin(extent_seconds(input->other) / extent_seconds(&input->spread->extent), 1);
}

static double cold_slack_of(const struct lost_time *lost, bool has_culprit)
{
    double slack_ns = 0;

    if (!has_culprit)
        return (COLD_FLOOR - 1) * total(&lost->slices);
    for (const struct size_class *size = lost->events; size < lost->events + SIZE_CLASSES; size++)
        if (size->count)
            slack_ns += (double)size->count * cold_slack(size->ns / (double)size->count);
    return slack_ns;
}

static struct estimate rate_over_slices(const struct noise_input *input,
                                        const struct time_slices *slices, double slack_ns)
{
    double seconds = extent_seconds(&input->spread->extent);
    double ns = total(slices);
    double error = ERRORS * error_of_total(slices);

    if (ns <= 0 || seconds <= 0 || extent_seconds(input->other) <= 0)
        return (struct estimate){0};
    return widened(ns / seconds, (ns - error / sqrt(seen_by_other(input))) / seconds,
                   (ns + error) / seconds, fmax(1 + slack_ns / ns, TIME_FLOOR));
}

/*
 * A burst falls into few slices, so they prove nothing of it; its many events do. The largest
 * count for least, since a single one may be chance.
 */
static double sure_of_events(const struct noise_input *input, const struct lost_time *lost)
{
    double seen = seen_by_other(input);
    double count = 0;
    double sure_count = 0;
    double ns = 0;

    for (int i = SIZE_CLASSES - 1; i >= 0; i--) {
        const struct size_class *size = &lost->events[i];

        count += (double)size->count * seen;
        if (!size->count || count < BURST_LEAST - 0.5)
            continue;
        double sure = pow(sqrt(count) - BURST_ERRORS, 2) / seen;
        ns += (sure - sure_count) * size->ns / (double)size->count;
        sure_count = sure;
    }
    return ns / extent_seconds(&input->spread->extent);
}

struct estimate noise_of_cause(const struct noise_input *input, const struct lost_time *lost,
                               bool has_culprit)
{
    double slack_ns = cold_slack_of(lost, has_culprit);
    struct estimate rate = rate_over_slices(input, &lost->slices, slack_ns);

    if (rate.value > 0) {
        double factor = fmax(1 + slack_ns / total(&lost->slices),
                             has_culprit ? BURST_FLOOR : STALL_BURST_FLOOR);

        rate.low = fmin(fmax(rate.low, sure_of_events(input, lost) / factor), rate.value);
    }
    return rate;
}

struct estimate noise_of_all_lost(const struct noise_input *input)
{
    const struct result_spread *spread = input->spread;
    double slack_ns = cold_slack_of(&spread->unexplained, false);
    double low = noise_of_cause(input, &spread->unexplained, false).low;
    const struct lost_time *lost = NULL;
    const void *key = NULL;

    for (size_t cursor = 0; (lost = map_next(&spread->causes, &cursor, &key));) {
        bool has_culprit = cause_key_has_culprit(key);

        slack_ns += cold_slack_of(lost, has_culprit);
        low += noise_of_cause(input, lost, has_culprit).low;
    }
    struct estimate rate = rate_over_slices(input, &spread->lost, slack_ns);
    rate.low = fmin(fmax(rate.low, low), rate.value);
    return rate;
}

double noise_floor(const struct estimate lost[RUN_COUNT])
{
    double quieter = fmin(lost[RUN_BEFORE].value, lost[RUN_AFTER].value);
    double noisier = fmax(lost[RUN_BEFORE].value, lost[RUN_AFTER].value);

    return fmin(fmax(QUIETER_PART * quieter, NOISIER_PART * noisier), MATTERS_NS);
}

struct estimate noise_of_count(uint64_t count, double scale, bool is_work)
{
    /* The square root of a Poisson count has a deviation of one half. */
    double low = fmax(sqrt((double)count) - ERRORS / 2, 0);
    double high = sqrt((double)count) + ERRORS / 2;

    return widened((double)count * scale, low * low * scale, high * high * scale,
                   is_work ? WORK_FLOOR : INTERRUPT_FLOOR);
}
