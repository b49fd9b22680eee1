/*
 * count_edges TRIALS: starts and stops a count that often, with nothing in between, while a fast
 * timer interrupts at every point of the way. Prints how often each count of instructions came out.
 */
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "base/random.h"
#include "host/perf_event.h"
#include "sources/counters/counter.h"

#define TIMER_PERIOD_NS (50 * NS_PER_US)

static int add_instructions(void *sum, UNUSED const struct counted_task *task,
                            const struct tally_entry *entry)
{
    return tally_add(sum, entry);
}

static uint64_t count_nothing(struct counter_session *counter)
{
    struct tally tally = {0};

    if (counter_switch(counter, true) || counter_switch(counter, false) ||
        counter_collect(counter, add_instructions, &tally))
        exit(1);
    uint64_t instructions = tally_count_of(&tally, TALLY_METER, TALLY_INSTRUCTIONS);
    tally_free(&tally);
    return instructions;
}

int main(int argc, char **argv)
{
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = TIMER_PERIOD_NS};
    struct counter_session *counter = NULL;
    struct map outcomes = MAP_OF(uint64_t, uint64_t);
    const uint64_t *times = NULL;
    const void *instructions = NULL;

    if (argc != 2)
        errx(2, "usage: count_edges TRIALS");
    if (counter_open(&(struct counter_options){.table_size = 64, .meters = true}, &counter) ||
        counter_add_process(counter, getpid()))
        return 1;
    if (perf_event_open(timer, 0, -1, -1) < 0)
        errx(1, "cannot start the timer");
    count_nothing(counter); /* binds the libraries' symbols */
    for (uint64_t trial = strtoull(argv[1], NULL, 10); trial; trial--) {
        for (volatile uint64_t delay = random_mix(trial) % 5000; delay; delay--)
            ;
        uint64_t *outcome = map_insert(&outcomes, &(uint64_t){count_nothing(counter)});
        if (!outcome)
            errx(1, "out of memory");
        ++*outcome;
    }
    for (size_t cursor = 0; (times = map_next(&outcomes, &cursor, &instructions));)
        printf("%" PRIu64 " instructions: %" PRIu64 " times\n", *(const uint64_t *)instructions,
               *times);
    return 0;
}
