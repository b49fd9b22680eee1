/* Connects an endpoint without rdma_cm, to an address that came by another way. */
#pragma once

#include "loop/engines/verbs/verbs_endpoint.h"

/* Refuses an address that is not one port's, or that this end's GID cannot reach. */
int verbs_connect(struct verbs_endpoint *endpoint, const struct verbs_address *peer);
/* Says that `field` of the peer's address is out of range. */
int verbs_refuse_address(struct engine *engine, const char *field);
