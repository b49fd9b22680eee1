/*
 * A recording that is cut short goes on past its last latency snapshots, and its worst outlier may
 * lie there. This carries each snapshot on to the cut: a slow iteration counts as itself, and a
 * reference stands for the unrecorded ones since the one before.
 */
#pragma once

#include "model/facts.h"

struct cut_series;

/* Start with {.onward = feed}. */
struct cut_latency {
    const struct feed *onward;
    VECTOR(struct cut_series *) series; /* by id */
};

/* Passes every event on. */
struct feed cut_latency_feed(struct cut_latency *cut);
/* Sends the snapshots that it has carried on, and a note that says so. */
int cut_latency_send(const struct cut_latency *cut);
void cut_latency_free(struct cut_latency *cut);
