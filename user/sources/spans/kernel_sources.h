/*
 * The table of what the span tracer can follow. A source is a file in bpf/spans/ and a row in
 * kernel_sources.c. A program that no row lists is an error.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A set of sources has a bit for each row. These are the rows that code asks for. */
#define SOURCE_IRQ (1U << 0)
#define SOURCE_SCHED (1U << 1)
#define SOURCE_FAULT (1U << 2)
#define SOURCE_SYSCALL (1U << 3)
#define SOURCE_CHAINS (1U << 4)
#define SOURCE_CODE (1U << 5)
#define SOURCE_ALL ((1U << kernel_source_count) - 1)

enum program_role {
    MAKES_SPANS, /* when the kernel skips it, an event is lost */
    ADDS_NAMES,  /* to spans that other programs make */
};

struct program_group {
    const char *prefix; /* of the programs' names; the longest match holds */
    enum program_role role;
    /* What cannot be told without their tracepoint. NULL if the event then does not exist. */
    const char *detail;
};

struct kernel_source {
    const char *name;                   /* for --sources, and in FACT_SOURCES */
    const struct program_group *groups; /* the last has no prefix */
};

extern const struct kernel_source kernel_sources[];
extern const size_t kernel_source_count;

/* The group of a program, and the bit of its source. NULL if no row lists it. */
const struct program_group *kernel_sources_find(const char *program, unsigned *source);
/* The names of a set, joined by ','. Returns `out`. */
char *kernel_sources_format(unsigned sources, char *out, size_t size);
