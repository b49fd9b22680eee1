/*
 * Names the program's own code in its slow iterations. Samples stay in the kernel's log, and are
 * unwound only when a slow iteration needs them.
 */
#pragma once

#include "sources/slow_window.h"
#include "sources/spans/tracer.h"

struct own_code;

/* NULL when out of memory. */
struct own_code *own_code_new(struct tracer *tracer, const struct feed *feed);
void own_code_free(struct own_code *code);

/* Once a round, after the drain. Sends a span with SPAN_SAMPLED for each window that has samples.
 */
int own_code_send(struct own_code *code, const struct slow_windows *windows);
/* For a struct code_namer, in the same round. */
bool own_code_name_thread(void *code, const char *comm, struct span *span);
/* How much of the log the samples that were asked for took in the last round, 0 to 100. */
unsigned own_code_fill_percent(const struct own_code *code);
/* The same for all samples, the timer's too. */
unsigned own_code_turnover_percent(const struct own_code *code);
