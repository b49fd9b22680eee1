/* The time that a run lost to one cause: when it was lost, and in pieces of what size. */
#pragma once

#include <stdint.h>

#define SPREAD_SLICES 20
/* Each class is four times the one before: below 1 us, below 4 us, and so on to 4 s and more. */
#define SIZE_CLASSES 13

struct time_slices {
    double values[SPREAD_SLICES];
};

struct size_class {
    double ns;
    uint64_t count;
};

/* Zeroed means that nothing was lost. */
struct lost_time {
    struct time_slices slices;
    struct size_class events[SIZE_CLASSES];
    struct {
        uint64_t start_ns;
        uint64_t end_ns;
        uint64_t ns;
    } latest;
};

/* Pieces that overlap are one event, such as one stop that hits many threads. */
void lost_time_add(struct lost_time *lost, unsigned slice, uint64_t start_ns, uint64_t ns);
