/* One queue pair with all that it needs: device, queues and buffers. */
#pragma once

#include <infiniband/verbs.h>

#include "loop/engines/verbs/verbs_clock.h"
#include "loop/engines/verbs/verbs_port.h"

#define VERBS_SEND_DEPTH 64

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
    struct verbs_clock clock;  /* of that one, with events */
    unsigned events_taken;
    int completion_vector;
    struct ibv_qp *qp;
    struct ibv_ah *ah; /* for datagrams, with the next two */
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

static inline enum connection verbs_connection(const struct verbs_endpoint *endpoint)
{
    return verbs_parameter(&endpoint->settings, VERBS_CONNECTION);
}

static inline bool verbs_is_datagram(const struct verbs_endpoint *endpoint)
{
    return verbs_connection(endpoint) == CONNECTION_UD ||
           verbs_connection(endpoint) == CONNECTION_SRD;
}

/* What precedes each message in its receive buffer. */
static inline uint32_t verbs_header_bytes(const struct verbs_endpoint *endpoint)
{
    return verbs_connection(endpoint) == CONNECTION_UD ? sizeof(struct ibv_grh) : 0;
}

/* A write is seen by its last byte, which relaxed ordering could let overtake the others. */
static inline bool verbs_relaxes_ordering(const struct verbs_endpoint *endpoint)
{
    return endpoint->operation != OPERATION_WRITE &&
           !verbs_parameter(&endpoint->settings, VERBS_STRICT_ORDERING);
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
/* Puts the events that the device has reported since the last call into the engine's note. */
void verbs_endpoint_note_events(struct verbs_endpoint *endpoint);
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
