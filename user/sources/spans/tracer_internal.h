/* Shared by tracer.c, which sets a tracer up, and tracer_drain.c, which empties it. */
#pragma once

#include "bpfload/loader.h"
#include "bpfload/rings.h"
#include "bpfload/split_load.h"
#include "sources/spans/fault_events.h"
#include "sources/spans/span_decoder.h"
#include "sources/spans/span_programs.h"
#include "spans.skel.h"

struct tracer {
    struct tracer_options options;
    struct spans_bpf *skeleton;
    struct split_load split;
    struct rings *rings;
    struct span_decoder decoder;
    struct span_programs programs;
    uint64_t attached_ns;
    struct fault_events thread_faults;
    struct fault_events cpu_faults;
    int fault_error;
    int64_t clock_offset_ns; /* our time namespace's */
    bool has_participant[SPAN_PARTICIPANTS];

    const struct feed *feed; /* of the drain in progress */
    uint64_t last_drain_ns;
    uint64_t delivered;
    uint64_t shed;
    struct span_loss reported_losses[SPAN_PARTICIPANTS];
    uint64_t reported_misses;
    bool reported_fault_error;
    const char *loss_reason; /* the last that was given */
};
