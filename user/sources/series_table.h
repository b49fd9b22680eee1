/*
 * Turns timed stretches of a program into a SHAPE_MARKED series per name. It takes each threshold
 * from the data, and holds a name's first iterations until it has one. A long iteration that has
 * just ended is held too, until the evidence of a stall would have come.
 *
 * In a round the sources offer iterations, a flush sends them, and a sync follows the kernel's
 * spans.
 */
#pragma once

#include "base/clock.h"
#include "model/facts.h"
#include "sources/code/deadlines.h"
#include "sources/slow_window.h"

/* An iteration that never ends must not hold on to the kernel's spans for ever. */
#define SERIES_LONGEST_HOLD_NS (60 * NS_PER_SECOND)

struct series_table_options {
    struct feed feed;
    uint64_t threshold_ns; /* 0: from the data */
    /* Without a threshold, every iteration longer than this is sent, in case the median falls. */
    uint64_t always_sent_ns;
    uint64_t raise_after_ns; /* an overdue iteration this old is sent as open; 0: only at the end */
    uint64_t start_ns;       /* the kernel's earlier spans are not in this stream */
    size_t max_series;       /* later names share the last one; 0: 4096. Each takes 40 KiB. */
    struct slow_windows *slow;   /* optional: gets each slow iteration as it is offered */
    struct deadlines *deadlines; /* optional */
};

NAMED_VECTOR(tid_list, uint32_t);

struct series_table;

struct series_table *series_table_new(const struct series_table_options *options);
void series_table_free(struct series_table *table);

/*
 * Sends the series that are new or have changed, their iterations, losses and snapshots. The last
 * holds nothing back. `open_tids`, if given, gets the thread of each iteration that went as open.
 */
int series_table_flush(struct series_table *table, bool is_last, struct tid_list *open_tids);
/* Ends a round. */
int series_table_sync(struct series_table *table);
/* How many names have had an iteration. */
size_t series_table_count(const struct series_table *table);

/* The rest is for the sources. A timed_name is one name's state, and lasts as long as the table. */
struct timed_name;

/* These two give NULL when out of memory. */
struct timed_name *series_table_find(struct series_table *table, const char *name, size_t length);
/* A series apart from all others, with this threshold and these flags from the start. */
struct timed_name *series_table_add_fixed(struct series_table *table, const struct series *series);

/* For names that a source has guessed: they need few iterations, and at least this much excess. */
void timed_name_loosen(struct timed_name *timed, uint64_t least_excess_ns);
/* Takes the guess back, with all of its iterations. */
int timed_name_withdraw(struct timed_name *timed);
/* Has the thread's iterations sampled when they are overdue. Call it every second or so. */
void series_table_watch(struct series_table *table, const struct timed_name *timed,
                        struct deadline deadline);

/* Longer iterations are to be offered. 0 until that is known. */
uint64_t timed_name_threshold_ns(const struct timed_name *timed);
/* The source adds every iteration that has ended to this. */
struct histogram *timed_name_histogram(struct timed_name *timed);
/* Whether the next flush will read the histogram; a source may put off filling it until then. */
bool series_table_wants_histogram(const struct series_table *table, const struct timed_name *timed);

/* An iteration that is a reference, abandoned or may be slow; tid 0 if its thread is unknown. */
int timed_name_offer(struct timed_name *timed, const struct iteration *iteration);
/* An iteration that was still under way at its end_ns. Note each in every round. */
int timed_name_note_open(struct timed_name *timed, const struct iteration *iteration);
/* Iterations that were left without their end, and of which nothing else is known. */
void timed_name_count_abandoned(struct timed_name *timed, uint64_t count);
/* The kernel's spans from this instant on are still needed. */
void series_table_note_open(struct series_table *table, uint64_t start_ns);
void series_table_note_lost(struct series_table *table, enum loss_reason reason, uint64_t count);
/* The options that it was made with. */
const struct series_table_options *series_table_options(const struct series_table *table);

/* The threshold that a distribution gets. */
uint64_t series_threshold_of(const struct histogram *histogram);
