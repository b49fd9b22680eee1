/* A recording's events and its report as one Perfetto trace, with both hosts on the local clock. */
#pragma once

#include <stdio.h>

#include "explain/analysis.h"
#include "store/recording.h"

/* Of `narrowing`, only the times and the one iteration apply to the events. */
int perfetto_export(FILE *out, struct recording *recording, const struct report *report,
                    const struct analysis_options *narrowing);
