/* Shared by the files that set a tracer up, empty it, and read its logs. */
#pragma once

#include "bpfload/loader.h"
#include "bpfload/rings.h"
#include "bpfload/split_load.h"
#include "sources/spans/fault_events.h"
#include "sources/spans/span_decoder.h"
#include "sources/spans/span_programs.h"
#include "sources/spans/syscall_queues.h"
#include "spans.skel.h"

struct tracer {
    struct tracer_options options;
    struct spans_bpf *skeleton;
    struct split_load split;
    struct rings *rings;
    size_t ring_bytes;
    struct mapped_array fronts; /* a struct cpu_front for each CPU */
    struct syscall_queues syscalls;
    struct span_decoder decoder;
    struct span_programs programs;
    struct cpu_logs logs;
    uint64_t attached_ns;
    struct fault_events thread_faults;
    struct fault_events cpu_faults;
    int fault_error;
    int64_t clock_offset_ns; /* our time namespace's */
    bool has_participant[SPAN_PARTICIPANTS];

    const struct feed *feed; /* of the drain in progress */
    uint64_t last_drain_ns;
    uint64_t delivered;
    uint32_t records_by_cpu[CPU_MASK_LIMIT]; /* of traced threads, in the last drain */
    size_t queued_bytes; /* that the longest queue of the last drain would have taken in a ring */
    uint64_t calls;
    uint64_t last_sleep_ns; /* the end of the latest notable one */
    uint64_t floor_ns;      /* 0 outside a storm */
    uint64_t storm_since_ns;
    uint64_t shed_calls;
    uint64_t shed; /* those, and what the kernel has shed */
    struct span_loss reported_losses[SPAN_PARTICIPANTS];
    uint64_t reported_misses;
    bool reported_fault_error;
    const char *loss_reason; /* the last that was given */
};

/* Onto our clock. 0 stays 0. */
static inline uint64_t tracer_own_ns(const struct tracer *tracer, uint64_t kernel_ns)
{
    return kernel_ns ? kernel_ns + (uint64_t)tracer->clock_offset_ns : 0;
}
