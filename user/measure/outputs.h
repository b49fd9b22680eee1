/*
 * Everything between a stream of events and the user: the analysis, the recording and each report
 * format. Measuring commands and `report` all go through it, so a replay reads as the live run did.
 *
 *     outputs_open(&options, &outputs);        before measuring
 *     ... send events to outputs_feed(outputs), from one thread at a time ...
 *     outcome = outputs_finish(outputs);       skip it if there is nothing to report
 *     outputs_free(outputs);
 */
#pragma once

#include <stdio.h>

#include "explain/analysis.h"
#include "explain/budget.h"
#include "measure/output_set.h"

#define OUTPUTS_OVER_BUDGET 1
#define OUTPUTS_MAX_TOP 10000000

#define FACT_TOP "top"         /* a replay keeps as many outliers as the live run did */
#define FACT_VERSION "version" /* of the whylat that measured */
#define FACT_DATE "date"       /* when it began, in UTC */

struct recording;

struct outputs_options {
    /* Sent as FACT_COMMAND, with the host's name, the kernel and the date. NULL for a replay. */
    const char *command;
    struct recording *replayed;             /* what a replay reads; --perfetto goes over it again */
    const char *paths[OUTPUT_FORMAT_COUNT]; /* NULL if not wanted; "-" for stdout */
    bool overwrite;
    struct analysis_options analysis; /* a `top` of 0 means the default */
    struct budgets budgets;

    /* The text goes to stdout, unless this is set or a format or the table goes there. */
    bool text_to_stderr;
    bool no_text;
    bool all_causes;
    bool timelines; /* the text is each kept outlier's timeline */
    /* Optional: a table that takes the text's place on stdout, unless a format goes there. */
    void (*write_table)(void *context, FILE *out, const struct report *report);
    void *table_context;
    /* Optional: refuses the finished report, with a logged error, before anything is written. */
    int (*check)(const struct outputs_options *options, const struct report *report);
};

struct outputs;

/* Opens every file, and changes none that exists. Logs its failures. */
int outputs_open(const struct outputs_options *options, struct outputs **outputs);
const struct feed *outputs_feed(struct outputs *outputs);
/* Sends the facts that open every recording. outputs_open does so itself. */
int outputs_introduce(const struct feed *feed, const char *command);

/* Whether a format goes to stdout, so that nothing else may. */
static inline bool outputs_take_stdout(const struct outputs_options *options)
{
    return output_paths_take_stdout(options->paths);
}

/*
 * Finishes the analysis, adds advice and writes every format; one that fails does not stop the
 * others. Returns 0, OUTPUTS_OVER_BUDGET, or a negative errno that it has logged.
 */
int outputs_finish(struct outputs *outputs);
/* In its place, with nothing measured: writes the JSON alone, unless that would replace a file. */
void outputs_write_failure(struct outputs *outputs);
/* Valid from outputs_finish to outputs_free. */
const struct report *outputs_report(const struct outputs *outputs);
/* Without outputs_finish, it keeps a recording that holds measurements and removes empty files. */
void outputs_free(struct outputs *outputs);
