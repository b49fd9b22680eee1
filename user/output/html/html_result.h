/* One result as the page's script reads it; page/model.js is the other half. */
#pragma once

#include <json-c/json.h>

#include "output/html/report_html.h"

/* How far a report's results, which go by series, have read its points. Zeroed at the start. */
struct html_cursor {
    size_t point;
    size_t example;
};

/*
 * Fills `object`, with timelines up to `weight_limit` (see outlier_weight), the worst first.
 * Returns 0 or -ENOMEM.
 */
int html_result_fill(json_object *object, const struct html_source *source,
                     const struct result *result, size_t weight_limit, struct html_cursor *cursor);
/* Sets "min", "max" and "histogram". Returns 0 or -ENOMEM. */
int html_histogram_fill(json_object *object, const struct histogram *histogram);
