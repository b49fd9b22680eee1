/* One queue pair with all that it needs: device, queues and buffers. */
#pragma once

#include <infiniband/verbs.h>

#include "loop/engines/verbs/verbs_port.h"

#define VERBS_SEND_DEPTH 64
#define VERBS_GRH_BYTES 40 /* precede each datagram in its receive buffer */

struct verbs_buffer {
    uint8_t *bytes; /* NULL if the end has no use for it */
    size_t size;
    struct ibv_mr *mr;
};

struct verbs_endpoint {
    /* The owner sets these, and zeroes the rest. */
    struct engine *engine; /* takes the failures */
    struct verbs_settings settings;
    struct verbs_port port;
    enum operation operation;
    uint64_t message_limit;
    bool is_passive; /* the far end of a read or an atomic */

    struct ibv_context *context;
    bool owns_context;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel; /* with events */
    struct ibv_cq *send_cq;
    struct ibv_cq *receive_cq; /* for sends */
    struct ibv_cq *arrival_cq; /* the one of those two that shows a reply; NULL for writes */
    unsigned events_taken;
    struct ibv_qp *qp;
    struct ibv_ah *ah; /* for UD, with the next two */
    uint32_t peer_qpn;
    uint32_t peer_qkey;
    struct verbs_buffer source; /* the device reads it */
    struct verbs_buffer target; /* the device writes it */
    uint32_t inline_bytes;
    struct verbs_address address; /* after connecting, with the MTU of the path */
};

static inline bool verbs_is_one_sided(enum operation operation)
{
    return operation == OPERATION_READ || operation == OPERATION_ATOMIC;
}

static inline bool verbs_is_datagram(const struct verbs_endpoint *endpoint)
{
    return verbs_parameter(&endpoint->settings, VERBS_CONNECTION) == CONNECTION_UD;
}

/*
 * Makes everything and fills in `address`. With a `cm_context`, rdma_cm has opened the device and
 * will make the queue pair from verbs_endpoint_qp_attributes().
 */
int verbs_endpoint_open(struct verbs_endpoint *endpoint, struct ibv_context *cm_context);
struct ibv_qp_init_attr verbs_endpoint_qp_attributes(const struct verbs_endpoint *endpoint);
/* Posts that many receives; the queue pair must exist. Returns a negative errno, unexplained. */
int verbs_endpoint_post_receives(struct verbs_endpoint *endpoint, int count);
/* Explains the failure of a verb that makes something: `what` is "create a queue pair". */
int verbs_endpoint_fail(struct verbs_endpoint *endpoint, int error, const char *what);
/* Returns 0 while the port is active, or else says that it went down. */
int verbs_endpoint_check_port(struct verbs_endpoint *endpoint);
/* Also after a failed open. */
void verbs_endpoint_close(struct verbs_endpoint *endpoint);

static inline uint64_t verbs_mtu_bytes(enum ibv_mtu mtu)
{
    return 128ULL << mtu;
}

static inline enum ibv_mtu verbs_mtu_code(uint64_t bytes)
{
    return __builtin_ctzll(bytes / 128);
}
