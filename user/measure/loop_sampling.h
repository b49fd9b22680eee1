/* Samples the instruction addresses of a measured loop: `run --sample` and `trace --sample`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "model/facts.h"

#define FACT_SAMPLE_EVENT "sample.event"     /* "cpu-clock" */
#define FACT_SAMPLE_PRECISE "sample.precise" /* "PEBS", "IBS" or "none" */
#define FACT_SAMPLE_RATE "sample.rate"       /* "about 4,000 a second", "every 20 events" */

struct loop_sampling_options {
    bool enabled;
    const char *event;  /* NULL: cycles, else cpu-clock */
    uint64_t period;    /* events between samples; 0: go by `frequency` */
    uint64_t frequency; /* samples a second; 0: the default */
};

struct loop_sampling;

/*
 * Logs its failures. Without options->enabled it gives NULL, on which every other call does
 * nothing and returns 0.
 */
int loop_sampling_open(const struct loop_sampling_options *options,
                       struct loop_sampling **sampling);
void loop_sampling_close(struct loop_sampling *sampling);

/*
 * Targets start disabled. Adding one reads the symbols of its process and of the kernel, so that
 * no later drain has to map or unmap memory.
 */
int loop_sampling_add_thread(struct loop_sampling *sampling, pid_t tid, unsigned participant);
/* Every present and future thread and child, as the local participant. It may be about to exec. */
int loop_sampling_add_process(struct loop_sampling *sampling, pid_t pid);

/* Interrupts each running target once: call it between measurements. */
int loop_sampling_enable(struct loop_sampling *sampling, bool enable);

/* Sends the three facts above; call it once there is a target. */
int loop_sampling_describe(const struct loop_sampling *sampling, const struct feed *feed,
                           unsigned participant);
/*
 * Sends the samples up to now as EVENT_SAMPLE, in time order, and EVENT_LOSS for those lost; no
 * EVENT_SYNC. It interrupts no CPU. Returns the number of samples, or a negative errno.
 */
long loop_sampling_drain(struct loop_sampling *sampling, const struct feed *feed);
/* Disables, drains, and sends notes on throttling and multiplexing. */
int loop_sampling_finish(struct loop_sampling *sampling, const struct feed *feed);
