/* The kinds of cause and the two ends of a loop. The numbers are in recordings: only append. */
#pragma once

#include <stdbool.h>

enum kind {
    KIND_TIMER,
    KIND_IRQ,
    KIND_IPI,
    KIND_NMI,
    KIND_SOFTIRQ,
    KIND_PREEMPT,
    KIND_THROTTLED,
    KIND_STOPPED,
    KIND_BLOCKED,
    KIND_FAULT,
    KIND_SYSCALL,
    KIND_TRANSPORT,
    KIND_STALL,
    KIND_FABRIC,
    KIND_COUNT
};

enum side {
    SIDE_LOCAL,
    SIDE_REMOTE,
    SIDE_COUNT
};

const char *kind_name(enum kind kind);
/* Returns -1 for an unknown name. */
int kind_from_name(const char *name);
const char *side_name(enum side side);

static inline bool kind_is_interrupt(enum kind kind)
{
    return kind <= KIND_SOFTIRQ;
}

static inline bool kind_is_off_cpu(enum kind kind)
{
    return kind >= KIND_PREEMPT && kind <= KIND_BLOCKED;
}
