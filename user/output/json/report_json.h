/* The JSON document of `run`, `trace` and `watch`. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

#include "model/report.h"

int report_json_write(FILE *out, const struct report *report);
/* One element of "outliers", for the caller to release. */
json_object *report_json_outlier(const struct report *report, const struct outlier *outlier);
/* Fills a "latency" object. */
void report_json_latency(json_object *object, const struct latency *latency);
void report_json_culprit(json_object *object, const struct report *report,
                         const struct culprit *culprit);
void report_json_totals(json_object *causes, const struct report *report,
                        const struct result *result);
