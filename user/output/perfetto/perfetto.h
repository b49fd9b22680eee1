/* Events and verdicts as a trace for ui.perfetto.dev, in bounded memory. */
#pragma once

#include <stdio.h>

#include "model/report.h"

struct perfetto_options {
    FILE *out;
    const struct report *report;
    uint64_t from_ns; /* only what touches this time is written */
    uint64_t to_ns;
    uint64_t (*local_ns)(void *context, uint64_t remote_ns);
    void *context;
};

struct perfetto;

struct perfetto *perfetto_new(const struct perfetto_options *options);
/* The event's text must last until perfetto_finish. These return 0 or -ENOMEM. */
int perfetto_add(struct perfetto *perfetto, const struct event *event);
/* Adds the report's outliers, and frees. */
int perfetto_finish(struct perfetto *perfetto);
