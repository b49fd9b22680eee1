/*
 * Prints what some things add to an empty loop, in ns, as JSON.
 *     mark_cost marks    a pair of marks, and two clock reads
 *     mark_cost calls    a call of empty_function, for --function
 */
#include <stdio.h>
#include <time.h>

#include "spin.h"
#include "whylat/mark.h"

#define PAIRS 20000
#define ROUNDS 101
#define BARRIER() __asm__ volatile("" ::: "memory")

static volatile uint64_t duration_ns;

__attribute__((noinline)) static void empty_loop(void)
{
    for (int i = 0; i < PAIRS; i++)
        BARRIER();
}

__attribute__((noinline)) static void clock_loop(void)
{
    struct timespec now;

    for (int i = 0; i < PAIRS; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        BARRIER();
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/* What a program does to time a stretch by hand. */
__attribute__((noinline)) static void duration_loop(void)
{
    for (int i = 0; i < PAIRS; i++) {
        uint64_t start_ns = now_ns();

        BARRIER();
        duration_ns = now_ns() - start_ns;
    }
}

/* The least that gives percentiles. */
__attribute__((noinline)) static void histogram_loop(void)
{
    static volatile uint32_t buckets[WHYLAT_BUCKETS];

    for (int i = 0; i < PAIRS; i++) {
        uint64_t start_ns = now_ns();

        BARRIER();
        buckets[whylat_bucket_of(now_ns() - start_ns)]++;
    }
}

__attribute__((noinline)) static void mark_loop(void)
{
    for (int i = 0; i < PAIRS; i++) {
        struct whylat_span span = whylat_begin("handle order");

        BARRIER();
        whylat_end(&span);
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double time_loop(void (*loop)(void))
{
    uint64_t start_ns = now_ns();

    loop();
    return (double)(now_ns() - start_ns) / PAIRS;
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof(*values), compare);
    return values[ROUNDS / 2];
}

__attribute__((noinline)) void empty_function(void)
{
    duration_ns = 0;
}

static void call_loop(void)
{
    for (int i = 0; i < PAIRS; i++)
        empty_function();
}

int main(int argc, char **argv)
{
    double clocks[ROUNDS];
    double marks[ROUNDS];
    double durations[ROUNDS];
    double histograms[ROUNDS];

    if (argc > 1 && strcmp(argv[1], "calls") == 0) {
        printf("{\"call\": %.0f}\n", time_loop(call_loop));
        return 0;
    }
    for (int round = 0; round < ROUNDS; round++) {
        double empty = time_loop(empty_loop);

        clocks[round] = time_loop(clock_loop) - empty;
        marks[round] = time_loop(mark_loop) - empty;
        durations[round] = time_loop(duration_loop) - empty;
        histograms[round] = time_loop(histogram_loop) - empty;
    }
    printf("{\"pair of marks\": %.2f, \"two bare clock reads\": %.2f, "
           "\"two clock reads, subtracted\": %.2f, \"and put in a histogram\": %.2f}\n",
           median(marks), median(clocks), median(durations), median(histograms));
    return 0;
}
