/* Turns the span tracer's records into spans of the model: kinds, and names for everything. */
#pragma once

#include <linux/types.h>

#include "base/map.h"
#include "base/vector.h"
#include "sources/spans/tracer.h"
#include "span_record.h"

struct spans_bpf;

struct span_decoder {
    struct spans_bpf *skeleton;
    struct stack_namer stack_namer;
    bool stacks;
    VECTOR(uint32_t) own_pids;

    /* Caches of text in `names`. */
    struct names *names;
    struct map functions;
    struct map syscalls;
    struct map stack_texts;
};

void span_decoder_init(struct span_decoder *decoder, struct spans_bpf *skeleton,
                       const struct tracer_options *options);
void span_decoder_forget_names(struct span_decoder *decoder);
void span_decoder_free(struct span_decoder *decoder);

/* Needs decoder->names. `size` covers a record, or its head alone. Leaves span.tid unset. */
struct span span_decode(struct span_decoder *decoder, const struct record *record, size_t size);
