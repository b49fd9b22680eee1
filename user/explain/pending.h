/*
 * Holds each iteration until all that bears on it has arrived, from both sides, and then hands out
 * its evidence. It learns the hosts' overheads from the gaps that pass through.
 */
#pragma once

#include "explain/overhead.h"
#include "explain/peer_view.h"

struct pending_client {
    const struct series *(*series_of)(void *context, uint32_t id);
    /* Whether more of the run should be seen first. It is overruled when memory runs short. */
    bool (*is_early)(void *context, uint32_t id);
    /* May take the evidence's spans and samples. */
    int (*judge)(void *context, struct evidence *evidence);
    void *context;
};

struct trouble {
    struct counter counter;
    uint64_t longest_ns; /* of the iterations in its interval */
};

struct pending {
    struct pending_client client;
    struct history histories[SIDE_COUNT];
    struct overheads overheads[SIDE_COUNT];
    struct peer_view peer;
    VECTOR(struct gap) new_gaps[SIDE_COUNT];
    VECTOR(struct trouble) troubles;
    /* In order of arrival. The first `joined` are whole; up to `gathered` they lack the peer. */
    VECTOR(struct evidence) waiting;
    size_t joined;
    size_t gathered;
    size_t held_spans;
    struct sync local_progress;
    struct timeline timeline;
    struct slices slices;
    bool has_samples;
};

void pending_init(struct pending *pending, const struct pending_client *client);
void pending_free(struct pending *pending);

/* Takes spans, gaps, iterations, samples, losses, syncs, counters and clock offsets. */
int pending_add(struct pending *pending, const struct event *event);
/* Judges what is left, with what there is. */
int pending_finish(struct pending *pending);
