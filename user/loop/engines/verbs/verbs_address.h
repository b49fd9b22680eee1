/* What one end tells the other about its queue pair and its buffer. */
#pragma once

#include <netinet/in.h>

#include "host/rdma.h"
#include "loop/engine.h"
#include "loop/engines/verbs/verbs_settings.h"

#define VERBS_24_BITS 0xffffffU /* of a queue pair number or a packet sequence number */

struct verbs_address {
    struct in6_addr gid; /* with rdma_cm, the IP address */
    uint64_t buffer;     /* these three are 0 at an end that exposes nothing */
    uint64_t buffer_bytes;
    uint64_t rkey;
    uint64_t qpn;
    uint64_t psn;
    uint64_t lid;
    uint64_t mtu_bytes;
    uint64_t fabric;   /* enum rdma_fabric */
    uint64_t gid_type; /* enum rdma_gid_type */
    uint64_t uses_gid;
    uint64_t cm_port;
    uint64_t cm_cookie; /* tells this client's connection request from any other */
    int parameters[VERBS_PARAMETER_COUNT];
};

void verbs_address_encode(const struct verbs_address *address, struct engine_address *encoded);
/* Any bytes are safe to pass. Returns NULL, or the name of the field that is out of range. */
const char *verbs_address_decode(const struct engine_address *encoded,
                                 struct verbs_address *address);
/* Why no packet should go to the address, or NULL: the name of the field, as above. */
const char *verbs_address_unroutable(const struct verbs_address *address, bool uses_gid);
bool verbs_is_mtu(uint64_t bytes);
