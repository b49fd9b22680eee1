/* One offline page for the report of any command, or for the reports of several hosts. */
#pragma once

#include <stdio.h>

#include "model/report.h"

/* The page plots every outlier that it is shown, up to this many, and then the worst of them. */
#define HTML_MAX_POINTS 200000
/* What analysis_options.top should be at least: these get a timeline. */
#define HTML_TOP 300

/* The outliers of one report in brief: about 100 bytes each, where the report keeps a few in full.
 */
struct html_points;

struct html_points *html_points_new(void);
/* For a page of several reports, before the first outlier: keeps this one's share only. */
void html_points_share(struct html_points *points, size_t reports);
void html_points_free(struct html_points *points);
/* For analysis_options.on_outlier and on_timeline, with the points as their context. */
void html_points_add(void *context, const struct series *series, const struct outlier *outlier);
void html_points_add_timeline(void *context, const struct series *series,
                              const struct outlier *outlier);
/* After the last outlier. */
void html_points_close(struct html_points *points);

struct html_source {
    const struct report *report;
    const struct html_points *points; /* closed */
    const char *label;                /* the recording's name; may be NULL */
};

/* Returns 0 or a negative errno. */
int report_html_write(FILE *out, const struct html_source *sources, size_t count);
