/*
 * Turns a stream of events into a report, in bounded memory. It is deterministic: the same stream
 * gives the same report, live or from a recording. It trusts nothing in the stream.
 */
#pragma once

#include "model/event_check.h"
#include "model/report.h"

#define ANALYSIS_DEFAULT_TOP 100

struct analysis_options {
    size_t top;    /* outliers to keep in full, per result */
    size_t listed; /* in all, where that is more; those of an MPI job are all kept in full */

    /* These narrow a report. Zero leaves each open. */
    uint64_t threshold_ns; /* has an effect only above the series' own */
    uint64_t from_ns;
    uint64_t to_ns;
    uint32_t kinds;      /* 1 << kind: outliers in which one of these has a part */
    const char *culprit; /* or one whose description holds this text */
    bool one_iteration;
    int64_t iteration;

    /*
     * Optional: called once for every outlier outside MPI, in no set order, when it goes into the
     * totals. In a long run that is before the end, and a threshold that rises later can leave it
     * out again. The outlier has no timeline, and is valid during the call only.
     */
    void (*on_outlier)(void *context, const struct series *series, const struct outlier *outlier);
    /* Optional: called as each is first judged, with its timeline and the median of that time. */
    void (*on_timeline)(void *context, const struct series *series, const struct outlier *outlier);
    void *context;
    /* The report gets no outliers, and on_outlier gets each at once, open ones included. */
    bool verdicts_only;
};

struct analysis;

struct analysis *analysis_new(struct names *names, const struct analysis_options *options);
struct sink analysis_sink(struct analysis *analysis);
/* What is known of the participants and their hosts. It has no results yet. */
const struct report *analysis_report_so_far(const struct analysis *analysis);
/* Judges what is left and fills a report, without advice, for report_free. Call it once. */
int analysis_finish(struct analysis *analysis, struct report *report);
void analysis_free(struct analysis *analysis);
