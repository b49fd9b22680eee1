/*
 * Holds each iteration until all that bears on it has arrived, from every participant, and then
 * hands out its evidence. It learns the hosts' overheads from the gaps that pass through.
 */
#pragma once

#include "explain/overhead.h"
#include "explain/peer_view.h"
#include "explain/port_troubles.h"

struct pending_client {
    const struct series *(*series_of)(void *context, uint32_t id);
    /* Whether more of the run should be seen first. It is overruled when memory runs short. */
    bool (*is_early)(void *context, uint32_t id);
    /* May take the evidence's spans and samples. */
    int (*judge)(void *context, struct evidence *evidence);
    void *context;
    struct chains *chains; /* for the roots of waits */
    struct names *names;
};

/* All that one participant has sent lately. */
struct witness {
    struct participant described;
    struct history history;
    struct overheads overheads;
    struct peer_view turns;
    VECTOR(struct gap) new_gaps;
    bool sees_interruptions;
    bool sees_syscalls;
};

struct pending {
    struct pending_client client;
    VECTOR(struct witness *) witnesses;   /* by participant; NULL until one is heard from */
    struct witness *parties[MAX_PARTIES]; /* the local one, and then the responders */
    size_t party_count;
    bool has_unseen_parties; /* there are more than MAX_PARTIES */
    struct port_troubles troubles;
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

int pending_init(struct pending *pending, const struct pending_client *client);
void pending_free(struct pending *pending);

/* Takes spans, gaps, iterations, samples, losses, and what places them. */
int pending_add(struct pending *pending, const struct event *event);
/* Judges what is left, with what there is. */
int pending_finish(struct pending *pending);
bool pending_is_on_one_host(const struct pending *pending);
