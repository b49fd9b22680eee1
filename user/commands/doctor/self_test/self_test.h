/*
 * `doctor --self-test`: injects known causes into whylat's own loops, and scores the verdicts.
 * Only processes that it starts take part, and no setting of the host changes.
 */
#pragma once

#include "model/checkup.h"

/* Fills checkup->self_test, on the first CPU that the checkup examined. Logs its failures. */
int self_test_run(struct checkup *checkup);
/* The exit status: a wrong verdict outranks a row that could not be judged. */
int self_test_status(const struct self_test_rows *rows);
