/* Connects an endpoint through librdmacm. Failures are explained to the endpoint's engine. */
#pragma once

#include <rdma/rdma_cma.h>

#include "loop/engines/verbs/verbs_endpoint.h"

/* Zero it, and set `endpoint`. */
struct verbs_cm {
    struct verbs_endpoint *endpoint;
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener;
    struct rdma_cm_id *id;
};

/*
 * Finds an IP address of the endpoint's port, and opens the endpoint with that address in place of
 * its GID. `preferred` may be NULL. With `listens`, the address also gets a port to connect to.
 */
int verbs_cm_open_on_port(struct verbs_cm *cm, const struct in6_addr *preferred, bool listens);
/* Port 0 is any free one. */
int verbs_cm_listen(struct verbs_cm *cm, const struct in6_addr *ip, uint16_t port);

/*
 * These two open an endpoint that is not open yet, on the port that the route takes. A `cookie`
 * that is not 0 goes with the request, and a request without it is turned away.
 */
int verbs_cm_connect(struct verbs_cm *cm, const struct in6_addr *ip, uint16_t port, uint64_t cookie,
                     uint64_t deadline_ns);
int verbs_cm_accept(struct verbs_cm *cm, uint64_t cookie, uint64_t deadline_ns,
                    uint64_t timeout_ns);

/* Each end then sees verbs_cm_has_ended. */
void verbs_cm_disconnect(struct verbs_cm *cm);
/* Whether the peer has disconnected; never blocks. */
bool verbs_cm_has_ended(struct verbs_cm *cm);
/* Closes the endpoint too. */
void verbs_cm_close(struct verbs_cm *cm);
