/* Chooses and attaches the span tracer's programs, by the table of kernel sources. */
#pragma once

#include "bpfload/loader.h"
#include "sources/spans/tracer.h"

struct bpf_link;
struct spans_bpf;

/* One program closes every hard interrupt, so it is attached many times. */
struct shared_exit {
    char tracepoint[48];
    struct bpf_link *link;
};

struct span_programs {
    struct missing_list lacking; /* what this kernel cannot tell, in words */
    VECTOR(struct shared_exit) exits;
};

/* Between open and load. */
int span_programs_choose(struct spans_bpf *skeleton, const struct tracer_options *options,
                         struct span_programs *programs);
int span_programs_attach(struct spans_bpf *skeleton, struct span_programs *programs);
void span_programs_detach(struct span_programs *programs);

/* How often the kernel skipped a program that opens or closes a span. */
uint64_t span_programs_skipped(const struct spans_bpf *skeleton);
