/* Chooses the port and the GID, from a list alone: nothing here touches a device. */
#pragma once

#include "loop/engines/verbs/verbs_address.h"

/* What is known of the way to the peer. Each may be NULL. */
struct verbs_hints {
    const struct in6_addr *local_ip; /* the ends of the control connection */
    const struct in6_addr *peer_ip;
    const struct verbs_address *peer;
};

struct verbs_port {
    char device[RDMA_NAME_SIZE];
    char driver[RDMA_NAME_SIZE];
    struct rdma_gid gid;
    int number;
    int numa_node; /* -1 if unknown */
    enum rdma_fabric fabric;
    bool software;
};

/* Obeys -d, -i and -x; otherwise takes the active port and the GID likeliest to reach the peer. */
int verbs_port_choose(struct engine *engine, const struct rdma_ports *ports,
                      const struct verbs_settings *settings, const struct verbs_hints *hints,
                      struct verbs_port *chosen);
/* As verbs_port_choose, from this host's ports. */
int verbs_port_find(struct engine *engine, const struct verbs_settings *settings,
                    const struct verbs_hints *hints, struct verbs_port *chosen);
