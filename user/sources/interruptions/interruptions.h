/*
 * Gives a program without marks something to explain: spans that took one thread's time, one right
 * after another, join into an interruption, and each long one becomes a slow iteration.
 */
#pragma once

#include "base/clock.h"
#include "base/vector.h"
#include "model/event.h"

#define INTERRUPTION_LONGEST_HOLD_NS (2 * NS_PER_SECOND)

struct stretch {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t tid;
    uint16_t cpu;
};

/* Set the first two fields, and zero the rest. */
struct interruptions {
    uint64_t threshold_ns;
    uint64_t join_ns; /* the longest pause between two spans of one interruption */
    int64_t next_index;
    VECTOR(struct stretch) open;
    VECTOR(struct span) stops; /* since the last close */
};

int interruptions_add(struct interruptions *interruptions, const struct span *span);
/* Sends those that ended before this instant, in order, as iterations. */
int interruptions_close(struct interruptions *interruptions, uint64_t before_ns,
                        const struct sink *sink);
void interruptions_free(struct interruptions *interruptions);
