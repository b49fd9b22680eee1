/* One end of a verbs run, whichever program the peer is. */
#pragma once

#include "loop/engines/verbs/verbs_cm.h"
#include "loop/engines/verbs/verbs_traffic.h"

struct verbs_end {
    struct verbs_traffic traffic;
    bool is_server;
    struct verbs_endpoint endpoint;
    struct verbs_cm cm;
    struct verbs_address peer;
    const struct run_settings *run;
};

/* Prepares a zeroed end; opens nothing. */
void verbs_end_init(struct verbs_end *end, struct engine *engine, const struct run_settings *run,
                    bool is_server);
/* Once the port is chosen: gives the settings that port's defaults, and refuses what it lacks. */
int verbs_end_suit_port(struct verbs_end *end);
/* Once connected: checks the sizes against the path, and fills in the engine's `info`. */
int verbs_end_describe(struct verbs_end *end);

static inline bool verbs_end_uses_cm(const struct verbs_end *end)
{
    return verbs_parameter(&end->endpoint.settings, VERBS_RDMA_CM);
}

/* Operations for an engine whose state begins with a struct verbs_end. */
int verbs_end_post(struct engine *engine);
int verbs_end_shadow(struct engine *engine);
int verbs_end_poll(struct engine *engine);
