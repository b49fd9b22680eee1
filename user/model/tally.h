/* How often each named event happened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum tally_class {
    TALLY_TIMER,
    TALLY_IRQ,
    TALLY_IPI,
    TALLY_NMI,
    TALLY_SOFTIRQ,
    TALLY_SYSCALL,
    TALLY_FAULT,
    TALLY_SWITCH,
    TALLY_TRAP,
    TALLY_METER, /* an amount, not events */
    TALLY_CLASS_COUNT
};

/* Sets of classes. */
#define TALLY_ONLY(class) (1U << (class))
#define TALLY_INTERRUPTS (TALLY_ONLY(TALLY_SOFTIRQ) - 1)

#define TALLY_VOLUNTARY "voluntary"
#define TALLY_INVOLUNTARY "involuntary"
#define TALLY_CPU_NS "cpu_ns"
#define TALLY_INSTRUCTIONS "instructions"
#define TALLY_CYCLES "cycles"

struct tally_entry {
    const char *name; /* interned, and never NULL */
    uint64_t count;
    uint64_t user; /* those that came in user mode */
    uint64_t ns;   /* without nested events; for a switch, the time off the CPU */
    uint8_t class;
};

/* Zeroed means empty. */
struct tally {
    VECTOR(struct tally_entry) entries;
};

const char *tally_class_name(enum tally_class class);

int tally_add(struct tally *tally, const struct tally_entry *entry);
struct tally_entry tally_sum(const struct tally *tally, unsigned classes);
uint64_t tally_count_of(const struct tally *tally, enum tally_class class, const char *name);
/* The most frequent entry of these classes, or NULL. */
const struct tally_entry *tally_largest(const struct tally *tally, unsigned classes);
/* Interrupts first, then by class; within each, the most frequent first. */
void tally_sort(struct tally *tally);
void tally_free(struct tally *tally);
