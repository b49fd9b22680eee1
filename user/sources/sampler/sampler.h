/* Samples instruction addresses through a BPF perf_event program. Failures are logged here. */
#pragma once

#include "model/mapping.h"
#include "model/raw_sample.h"
#include "sources/sampler/perf_target.h"
#include "sources/sampler/sample_plan.h"

struct sampler_options {
    const struct pmu_events *events; /* NULL or empty: cycles, else cpu-clock */
    struct sample_request request;
    size_t ring_bytes; /* 0: chosen from the number of CPUs */
};

/* Each returns 0, or a negative errno that ends the drain. */
struct sample_consumer {
    int (*on_change)(void *context, const struct space_change *change);
    int (*on_sample)(void *context, const struct raw_sample *sample);
    void *context;
};

#define SAMPLER_PARTICIPANTS 4

struct sampler;

int sampler_open(const struct sampler_options *options, struct sampler **sampler);
void sampler_close(struct sampler *sampler);

/* Targets start disabled. A thread's changes of mapping are not followed. */
int sampler_add_thread(struct sampler *sampler, pid_t tid, unsigned participant);
/* Every present and future thread and child. With `on_exec` it starts by itself at its exec. */
int sampler_add_process(struct sampler *sampler, pid_t pid, bool on_exec);
int sampler_add_cpus(struct sampler *sampler, const struct cpu_mask *cpus);
/* Those of the last process or CPUs added. */
const struct perf_targets *sampler_targets(const struct sampler *sampler);

/* These two interrupt running targets. The second draws new periods where they are due. */
void sampler_enable(struct sampler *sampler, bool enable);
void sampler_vary(struct sampler *sampler);

/* Delivers the samples and changes so far, in time order. Returns the samples, or an errno. */
long sampler_drain(struct sampler *sampler, const struct sample_consumer *consumer);

size_t sampler_event_count(const struct sampler *sampler);
const struct pmu_event *sampler_event(const struct sampler *sampler, size_t index);
/* All but the counter's readings and the hits. It interrupts nothing. */
struct profile_event sampler_describe(const struct sampler *sampler, size_t index);
/* With the counter's readings. */
struct profile_event sampler_read(const struct sampler *sampler, size_t index);
uint64_t sampler_lost_samples(const struct sampler *sampler, unsigned participant);
uint64_t sampler_lost_changes(const struct sampler *sampler);
