/* The kinds of cause. The numbers are in recordings: append here, and add a row in kind.c. */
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
    KIND_CODE,
    KIND_SIGNAL,
    KIND_DISK,
    KIND_NETWORK,
    KIND_LATE, /* a rank that others waited for, where nothing tells why */
    KIND_COUNT
};

/* What can interrupt what. Where spans overlap, the one that comes later here gets the time. */
enum nesting {
    NESTING_THREAD, /* in the thread's own context */
    NESTING_OFF_CPU,
    NESTING_ROOT,     /* a part of a sleep */
    NESTING_OCCUPANT, /* of SPAN_OCCUPANT, whatever its kind */
    NESTING_SOFTIRQ,
    NESTING_STALL,
    NESTING_INTERRUPT,
    NESTING_NMI,
};

struct kind_info {
    const char *name;
    const char *source_words; /* between the name and the task that set it off */
    enum nesting nesting;
    bool is_interrupt;
    bool is_voluntary;  /* the thread asked for it, so it is no interruption */
    bool runs_detail;   /* the detail is a function that it ran */
    bool shows_address; /* a memory address */
};

extern const struct kind_info kind_table[];

/* Any number is safe: one past the table reads as "unknown". */
static inline const struct kind_info *kind_info(enum kind kind)
{
    static const struct kind_info unknown = {.name = "unknown", .source_words = " for "};

    return kind < KIND_COUNT ? &kind_table[kind] : &unknown;
}

/* Returns -1 for an unknown name. */
int kind_from_name(const char *name);

static inline const char *kind_name(enum kind kind)
{
    return kind_info(kind)->name;
}

static inline bool kind_is_interrupt(enum kind kind)
{
    return kind_info(kind)->is_interrupt;
}

static inline bool kind_is_off_cpu(enum kind kind)
{
    return kind_info(kind)->nesting == NESTING_OFF_CPU || kind_info(kind)->nesting == NESTING_ROOT;
}
