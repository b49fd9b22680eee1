/*
 * A wait is not a cause. This splits each sleep of an iteration among what the thread that ended it
 * did meanwhile, and so on down, each part clipped to the wait.
 */
#pragma once

#include "explain/history.h"

#define WAIT_CHAIN_DEPTH 16

struct chain_context {
    struct history *history;
    struct chains *chains;
    struct names *names;
};

/*
 * Adds the roots, and the other threads' lanes, to a timeline that holds the thread's own spans of
 * that window. Returns 0 or -ENOMEM.
 */
int wait_chains_follow(const struct chain_context *context, struct window window,
                       struct timeline *timeline);
