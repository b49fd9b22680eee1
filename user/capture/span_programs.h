/* What each of the span tracer's programs is for: which to load, and what it costs to miss one. */
#pragma once

#include "capture/loader.h"
#include "capture/tracer.h"

struct spans_bpf;

/* Between open and load. `lacking` gets what this kernel cannot tell, in words. */
int span_programs_choose(struct spans_bpf *skeleton, const struct tracer_options *options,
                         struct missing_list *lacking);

/* How often the kernel skipped a program that opens or closes a span. */
uint64_t span_programs_skipped(const struct spans_bpf *skeleton);
