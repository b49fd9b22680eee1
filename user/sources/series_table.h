/*
 * Turns timed stretches of a program, from marks or uprobes, into a SHAPE_MARKED series per name.
 * It takes each threshold from the data, and holds a name's first iterations until it has one.
 *
 * One round of a collector:
 *     marks_read(marks);  timed_functions_read(functions);
 *     series_table_flush(table);
 *     tracer_drain(tracer, feed);
 *     series_table_sync(table);
 * The last round reads with marks_finish, and flushes with series_table_finish.
 */
#pragma once

#include "base/clock.h"
#include "model/facts.h"

/* An iteration that never ends must not hold on to the kernel's spans for ever. */
#define SERIES_LONGEST_HOLD_NS (60 * NS_PER_SECOND)

struct series_table_options {
    struct feed feed;
    uint64_t threshold_ns; /* 0: from the data */
    size_t max_series;     /* later names share the last one; 0: 4096. Each takes 40 KiB. */
};

struct series_table;

struct series_table *series_table_new(const struct series_table_options *options);
void series_table_free(struct series_table *table);

/* Sends the series that are new or have changed, their iterations, losses and snapshots. */
int series_table_flush(struct series_table *table);
/* As series_table_flush, and holds nothing back. */
int series_table_finish(struct series_table *table);
int series_table_sync(struct series_table *table);
/* How many names have finished an iteration. */
size_t series_table_count(const struct series_table *table);

/* The rest is for the sources. A timed_name is one name's state, and lasts as long as the table. */
struct timed_name;

/* NULL when out of memory. */
struct timed_name *series_table_find(struct series_table *table, const char *name, size_t length);
/* 0 until there is one. */
uint64_t timed_name_threshold_ns(const struct timed_name *timed);
/* The source adds every iteration to this. */
struct histogram *timed_name_histogram(struct timed_name *timed);
/* Whether the next flush will read the histogram; a source may put off filling it until then. */
bool series_table_wants_histogram(const struct series_table *table, const struct timed_name *timed);

/* An iteration that is a reference or may be slow; one whose thread is unknown has tid 0. */
int timed_name_offer(struct timed_name *timed, const struct iteration *iteration);
/* An iteration is under way, so the kernel's spans from then on are still needed. */
void series_table_note_open(struct series_table *table, uint64_t start_ns);
/* Iterations that may have been slow were lost in this round. */
void series_table_note_lost(struct series_table *table, uint64_t count);
/* The options that it was made with. */
const struct series_table_options *series_table_options(const struct series_table *table);

/* The threshold that a distribution gets. */
uint64_t series_threshold_of(const struct histogram *histogram);
