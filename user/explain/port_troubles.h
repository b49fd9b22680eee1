/*
 * Decides which iterations a port's retry counters may name. The counters cover every job on the
 * port, and needless retries too. So a counter that also rises while no iteration waits proves
 * nothing. The others still do: one end's needless retry must not hide the other end's losses.
 */
#pragma once

#include "explain/evidence.h"
#include "model/port_counter.h"

#define PORT_RECENT_WAITS 64

/* The part of an iteration's excess in which no CPU was held up. */
struct port_wait {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t ns;
};

struct port_rise {
    struct counter counter;
    uint64_t longest_ns; /* of the waits in its interval */
    unsigned participant;
    enum counted_at counted_at;
    bool has_looked_ahead;
};

/* Zeroed means empty. */
struct port_troubles {
    VECTOR(struct port_rise) rises;
    struct port_wait recent[PORT_RECENT_WAITS]; /* for a rise that is reported late */
    size_t wait_count;
    uint32_t series;
    uint64_t series_start_ns;
    bool one_host; /* the ends may share a port, and its counters with it */
};

/* Takes any counter, on the local clock, and keeps those that can name an iteration. */
int port_troubles_add(struct port_troubles *troubles, unsigned participant,
                      const struct counter *counter);
/*
 * Returns evidence.troubles for the first of `count` iterations; the others are the known ones
 * that follow it. Call it for every iteration, in order.
 */
struct troubles port_troubles_of(struct port_troubles *troubles, const struct series *series,
                                 const struct evidence *iterations, size_t count);
void port_troubles_free(struct port_troubles *troubles);
