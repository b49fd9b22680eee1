/* What to change about each major cause, given the state of the host that it struck. */
#pragma once

#include "model/names.h"
#include "model/report.h"

/*
 * Replaces report->advice, from the causes, counters and facts alone; its text goes into `names`.
 * A text names its host and CPU, may hold outside text (print it with PRINTABLE), and leaves the
 * share of the lost time to the writer. A command holds only numbers and vetted words, and is to be
 * run on the advice's side. Returns 0 or -ENOMEM.
 */
int advice_fill(struct report *report, struct names *names);
