/* Which outliers a narrowed report shows. */
#pragma once

#include "explain/analysis.h"

bool view_is_narrowed(const struct analysis_options *options);
bool view_has_iteration(const struct analysis_options *options, const struct iteration *iteration);
bool view_has_cause(const struct analysis_options *options, const struct outlier *outlier);
/* Both of those, and the threshold. */
bool view_shows(const struct analysis_options *options, const struct outlier *outlier);
