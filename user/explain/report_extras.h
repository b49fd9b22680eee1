/* The parts of a report that need no analysis: facts, notes, counters, rows and the loss count. */
#pragma once

#include "model/report.h"

/* Other events are ignored. What exceeds a limit counts as lost. */
int report_extras_add(struct report *report, const struct event *event);
