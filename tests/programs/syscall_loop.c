/*
 * syscall_loop SECONDS   calls getppid in marked batches, and prints the number of calls, the
 * seconds they took and the median nanoseconds of one.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "whylat/mark.h"

#define BATCH 100
#define LONGEST_BATCH_NS 2000000

static uint32_t batches_by_ns[LONGEST_BATCH_NS];

static uint64_t time_batch(void)
{
    struct whylat_span span = whylat_begin("batch");
    uint64_t start_ns = clock_now_ns();

    for (int i = 0; i < BATCH; i++)
        syscall(SYS_getppid);
    uint64_t duration_ns = clock_now_ns() - start_ns;

    whylat_end(&span);
    return duration_ns;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    uint64_t start_ns = clock_now_ns();
    uint64_t end_ns = start_ns + (uint64_t)(strtod(argv[1], NULL) * NS_PER_SECOND);
    uint64_t batches = 0;
    size_t median_ns = 0;

    while (clock_now_ns() < end_ns) {
        uint64_t duration_ns = time_batch();

        batches_by_ns[duration_ns < LONGEST_BATCH_NS ? duration_ns : LONGEST_BATCH_NS - 1]++;
        batches++;
    }
    for (uint64_t seen = batches_by_ns[0]; seen < batches / 2;)
        seen += batches_by_ns[++median_ns];
    printf("calls %" PRIu64 " seconds %.3f ns %.2f\n", batches * BATCH,
           (double)(end_ns - start_ns) / NS_PER_SECOND, (double)median_ns / BATCH);
    return 0;
}
