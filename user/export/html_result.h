/* One result as the page's script reads it; page/model.js is the other half. */
#pragma once

#include <json-c/json.h>

#include "export/report_html.h"

/* A result's part of the page. The worst outliers come first in both. */
struct html_allowance {
    size_t points;
    size_t weight; /* of the outliers in full; see outlier_weight */
};

/* Fills `object`. `points` may be NULL. Returns 0 or -ENOMEM. */
int html_result_fill(json_object *object, const struct result *result,
                     const struct html_points *points, const struct html_allowance *allowance);
