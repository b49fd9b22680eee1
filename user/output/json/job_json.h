/* The key "job" of the JSON, which the page reads too. */
#pragma once

#include "output/json/report_json.h"

void job_json_fill(json_object *object, const struct report *report);
