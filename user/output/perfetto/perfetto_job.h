/* An MPI job as a Perfetto trace: a track for each rank, with its delays and its longest waits. */
#pragma once

#include <stdio.h>

#include "model/report.h"

/* Returns 0 or -ENOMEM. */
int perfetto_job_write(FILE *out, const struct report *report);
