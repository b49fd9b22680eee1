/*
 * The two ends of a run as its client sees them. Requests go alike to a worker and to a server,
 * and the collector works while the client waits for their replies.
 */
#pragma once

#include "measure/loop_ends.h"
#include "measure/run/peer_link.h"
#include "measure/run/run.h"
#include "measure/run/run_siblings.h"

struct run_end {
    struct worker *worker;
    struct peer_link *link; /* in place of a worker */
    int cpu;
    unsigned replies_owed;
    bool lost;          /* it will answer no more */
    struct reply reply; /* the latest */
};

struct run_ends {
    struct run_end end[ROLE_COUNT];
    struct run_siblings siblings;
    struct loop_ends loops;
    const struct run_options *options;
    const struct feed *feed;
    struct failure *failure;
    uint16_t series_flags;
    bool holds_drains;
    bool peer_shares_cpu;    /* the server has no CPU for its collector */
    uint64_t quiet_until_ns; /* a batch runs, so nothing may wake a collector that shares a CPU */
};

static inline bool run_ends_has(const struct run_ends *ends, enum role role)
{
    return ends->end[role].worker || ends->end[role].link;
}

bool run_ends_should_stop(const struct run_ends *ends);
/* The longest time between two drains, and between two pings. */
uint64_t run_ends_pulse_ns(const struct run_settings *settings);

/* Does nothing for an end that is absent or lost. */
void run_ends_send(struct run_ends *ends, enum role role, const struct message *request);
/* Waits for one thing to happen, at most until `until_ns`. Failures go to ends->failure. */
void run_ends_work(struct run_ends *ends, uint64_t until_ns);
/* While a loop runs: pings a server, and fails if it has fallen silent. */
void run_ends_feel_pulse(struct run_ends *ends);

/* These two return 0, the failure that stands, or -EINTR if asked to stop during set-up. */
int run_ends_await(struct run_ends *ends, enum role role, unsigned still_owed,
                   uint64_t patience_ns);
int run_ends_ask(struct run_ends *ends, enum role role, const struct message *request);
/* Waits for the last reply even after a failure or a request to stop, though then not for long. */
void run_ends_settle(struct run_ends *ends, enum role role);
