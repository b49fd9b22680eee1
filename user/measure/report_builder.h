/* One stream of events on its way to a report with advice, and the text that it uses. */
#pragma once

#include "explain/analysis.h"
#include "output/html/report_html.h"

/* It must stay where it was started. */
struct report_builder {
    struct feed feed;
    struct report report;                   /* after report_builder_finish */
    struct html_points *points;             /* NULL unless it is for a page */
    VECTOR(struct brief_outliers *) briefs; /* by series */
    int error;
    struct analysis *analysis;
    struct analysis_options options;
};

/* These log their failures. Call report_builder_free even after one. */
int report_builder_start(struct report_builder *builder, const struct analysis_options *options,
                         bool for_page);
int report_builder_finish(struct report_builder *builder);
void report_builder_free(struct report_builder *builder);
