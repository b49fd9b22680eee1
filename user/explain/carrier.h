/* Who gets the time for which a message was under way, and on what evidence. */
#pragma once

#include "explain/attribution.h"
#include "explain/critical_path.h"

/* Sets the rest of a slow iteration's claims; without evidence there is none. */
void carrier_claim(const struct circumstances *circumstances, const struct evidence *evidence,
                   struct flight flight, struct claims *claims);
/* For a normal iteration. */
struct culprit carrier_usual(const struct circumstances *circumstances,
                             const struct evidence *reference);
