/* The instructions of a basic block run equally often. This says why their samples differ. */
#pragma once

#include "explain/profile/blocks.h"
#include "model/profile.h"

struct unevenness {
    const char *reason; /* "aliasing", "skid" or "shadow" */
    char explanation[400];
    uint64_t instructions; /* that can cause the event */
    uint64_t samples;
    uint64_t fewest;
    uint64_t most;
};

/* False where chance, or the nature of the event, accounts for the counts. */
bool uneven_judge(const struct profile_event *event, struct block block, struct unevenness *found);
