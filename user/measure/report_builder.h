/* One stream of events on its way to a report with advice, and the text that it uses. */
#pragma once

#include "explain/analysis.h"
#include "output/html/report_html.h"

/* It must stay where it was started. */
struct examination {
    struct feed feed;
    struct report report;       /* after examination_finish */
    struct html_points *points; /* NULL unless it is for a page */
    struct analysis *analysis;
    struct analysis_options options;
};

/* These log their failures. Call examination_free even after one. */
int examination_start(struct examination *examination, const struct analysis_options *options,
                      bool for_page);
int examination_finish(struct examination *examination);
void examination_free(struct examination *examination);
