/* Burns a given amount of the thread's CPU time, nearly all of it inside the calling function. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline __attribute__((always_inline)) uint64_t thread_time_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void burn(uint64_t microseconds)
{
    uint64_t end = thread_time_us() + microseconds;

    while (thread_time_us() < end)
        for (unsigned i = 0; i < 300000; i++)
            __asm__ volatile("");
}

/* Takes a time in proportion to `turns`, with the same code in every object. */
static inline __attribute__((always_inline)) void multiply(uint64_t turns)
{
    uint64_t value = 3;

    __asm__ volatile("" : "+r"(turns));
    while (turns--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

void linked_work(uint64_t turns);
void plugin_work(uint64_t turns);
