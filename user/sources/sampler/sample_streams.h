/* The perf events that drive the sampling program: one for each event, type of core and target. */
#pragma once

#include "sources/sampler/perf_target.h"
#include "sources/sampler/sample_plan.h"

struct sample_stream {
    int fd;
    int leader_fd; /* -1 if it needs none */
    uint32_t samples_since_draw;
    uint8_t event;
    uint8_t variant;
};

struct sample_streams {
    /* Set by the owner. */
    struct pmu_events events; /* empty: cycles, else cpu-clock */
    struct sample_request request;
    int program_fd;

    bool is_default;
    bool per_cpu;
    uint64_t random_state;
    struct sample_plan plans[PROFILE_MAX_EVENTS];
    bool settled[PROFILE_MAX_EVENTS][PMU_MAX_CORE_TYPES]; /* its precision is known */
    VECTOR(struct sample_stream) list;
};

/* These two log their failures; a thread that has ended is none. */
int sample_streams_plan(struct sample_streams *streams);
int sample_streams_add(struct sample_streams *streams, const struct perf_target *target,
                       unsigned participant);
/* Closes all but the first `count`. */
void sample_streams_truncate(struct sample_streams *streams, size_t count);

void sample_streams_enable(const struct sample_streams *streams, bool enable);
/* Draws a new period for each stream that has given enough samples; that interrupts its CPU. */
void sample_streams_vary(struct sample_streams *streams);

/* What was really obtained: name, precision, nature, flags, period and frequency. */
struct profile_event sample_streams_describe(const struct sample_streams *streams, size_t index);
/* The counts so far. It interrupts running targets. */
struct perf_reading sample_streams_read(const struct sample_streams *streams, size_t event);
