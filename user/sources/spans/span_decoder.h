/* Turns the span tracer's records into spans of the model: kinds, and names for everything. */
#pragma once

#include <linux/types.h>

#include "base/map.h"
#include "base/vector.h"
#include "sources/spans/cpu_logs.h"
#include "sources/spans/stalls.h"
#include "sources/spans/tracer.h"

struct spans_bpf;

struct span_decoder {
    struct spans_bpf *skeleton;
    struct stack_namer stack_namer;
    const struct cpu_logs *logs;
    struct stall_finder stalls;
    bool stacks;
    VECTOR(uint32_t) own_pids;

    /* Caches of text in `names`. */
    struct names *names;
    struct map functions;
    const char *syscalls[2][SPAN_CALLS]; /* the second table is the 32-bit one */
    struct map cgroups;
    struct map stack_texts;
    struct map places;
};

void span_decoder_init(struct span_decoder *decoder, struct spans_bpf *skeleton,
                       const struct tracer_options *options);
void span_decoder_forget_names(struct span_decoder *decoder);
void span_decoder_free(struct span_decoder *decoder);

/* A record gives one span, and further ones where it tells what parts of that were. */
struct decoded {
    struct span spans[5];
    size_t count;
};

/* Needs decoder->names. `size` covers a head, a record or a sleep_record. Leaves span.tid unset. */
void span_decode(struct span_decoder *decoder, const struct record *record, size_t size,
                 struct decoded *decoded);
