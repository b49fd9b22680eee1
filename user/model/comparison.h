/* Two recordings side by side. */
#pragma once

#include "model/report.h"

enum run {
    RUN_BEFORE,
    RUN_AFTER,
    RUN_COUNT
};

/* A figure, and the range in which another run of the same set-up could well have put it. */
struct estimate {
    double value;
    double low;
    double high;
};

enum change {
    CHANGE_NOISE, /* the two ranges overlap, and no cause explains the change */
    CHANGE_LOWER,
    CHANGE_HIGHER,
};

enum compared_unit {
    UNIT_NS,
    UNIT_NS_PER_SECOND,
    UNIT_EVENTS,
    UNIT_EVENTS_PER_SECOND,
    UNIT_PERCENT,
};

#define FIGURE_LOST "lost"
#define FIGURE_MAX "max"

/* All text but `label` and `name` may be NULL. */
struct compared_row {
    const char *label; /* for people */
    const char *kind;
    const char *name;
    const char *detail;
    const char *source;
    const char *side;
    enum compared_unit unit;
    struct estimate runs[RUN_COUNT];
    bool made_worst[RUN_COUNT]; /* a cause that has most of the run's worst outlier */
    bool explained;             /* a figure whose change is that of causes beyond noise */
};

/* A latency result, the totals of `count`, or an event of `profile`. */
struct compared_result {
    const char *name; /* may be NULL */
    uint64_t message_bytes;
    uint64_t threshold_ns;                         /* above which both runs' causes are summed */
    const char *counted;                           /* "iterations", "samples" */
    uint64_t counts[RUN_COUNT];                    /* of those */
    const struct histogram *histograms[RUN_COUNT]; /* the reports' own; NULL unless a latency */
    const char *causes_title;
    VECTOR(struct compared_row) figures;
    VECTOR(struct compared_row) causes; /* the largest change first */
};

struct changed_fact {
    const char *key;
    const char *values[RUN_COUNT]; /* NULL where absent */
    uint16_t participant;
};

struct comparison {
    struct names *names; /* not its own */
    const char *files[RUN_COUNT];
    const char *command; /* that measured */
    struct losses losses;
    uint64_t repeats; /* further runs that have widened the ranges */
    VECTOR(struct compared_result) results;
    VECTOR(struct changed_fact) changes;
    VECTOR(const char *) notes;
};

enum change change_of(const struct compared_row *row);
/* Once the ranges are final: marks the figures that are `explained`. */
void comparison_explain(struct comparison *comparison);
/* Takes over the result's rows, even on failure. These return 0 or -ENOMEM. */
int comparison_add(struct comparison *comparison, struct compared_result *result);
int comparison_note(struct comparison *comparison, const char *format, ...) PRINTF_LIKE(2);
void compared_result_free(struct compared_result *result);
void comparison_free(struct comparison *comparison);
