/* Counts a request that is over, and tells whylat of it if it is worth a look. */
#pragma once

#include "preload/verbs/region.h"

void track_add(struct whylat_track *track, struct verbs_record *record);
/* It failed, or its queue pair went away first. It stays out of the histogram. */
void track_abandon(struct whylat_track *track, struct verbs_record *record);
