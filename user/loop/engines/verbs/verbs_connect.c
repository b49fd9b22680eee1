#include "loop/engines/verbs/verbs_connect.h"

#include <errno.h>
#include <string.h>

#define QKEY 0x11111111   /* perftest's */
#define RNR_TIMER_CODE 12 /* 0.64 ms */
#define RETRY_LIMIT 7     /* the most there is; after "receiver not ready" it means no limit */

int verbs_refuse_address(struct engine *engine, const char *field)
{
    return failure_set(&engine->failure, -EPROTO,
                       "the peer sent an RDMA address with an invalid %s; check that both ends run "
                       "a release of the same program",
                       field);
}

static unsigned remote_access(const struct verbs_endpoint *endpoint)
{
    if (endpoint->operation == OPERATION_WRITE)
        return IBV_ACCESS_REMOTE_WRITE;
    if (!endpoint->is_passive)
        return 0;
    return endpoint->operation == OPERATION_READ ? IBV_ACCESS_REMOTE_READ
                                                 : IBV_ACCESS_REMOTE_ATOMIC;
}

static struct ibv_ah_attr path_to(const struct verbs_endpoint *endpoint,
                                  const struct verbs_address *peer)
{
    const struct verbs_settings *settings = &endpoint->settings;
    struct ibv_ah_attr path = {
        .dlid = peer->lid,
        .sl = verbs_parameter(settings, VERBS_SERVICE_LEVEL),
        .port_num = endpoint->port.number,
        .is_global = endpoint->address.uses_gid,
        .grh = {.sgid_index = endpoint->port.gid.index,
                .hop_limit = verbs_parameter(settings, VERBS_HOP_LIMIT),
                .traffic_class = verbs_parameter(settings, VERBS_TRAFFIC_CLASS)},
    };

    memcpy(path.grh.dgid.raw, &peer->gid, sizeof(path.grh.dgid.raw));
    return path;
}

static int make_ready(struct verbs_endpoint *endpoint, const struct verbs_address *peer)
{
    /* What each change of state takes, by enum connection. SRD is like UD. */
    enum {
        PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
        PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
        RETRIES = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
    };
    static const struct {
        enum ibv_qp_state state;
        int masks[CONNECTION_COUNT];
    } steps[] = {
        {IBV_QPS_INIT,
         {PORT | IBV_QP_ACCESS_FLAGS, PORT | IBV_QP_ACCESS_FLAGS, PORT | IBV_QP_QKEY}},
        {IBV_QPS_RTR, {PATH | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, PATH, 0}},
        {IBV_QPS_RTS,
         {IBV_QP_SQ_PSN | RETRIES | IBV_QP_MAX_QP_RD_ATOMIC, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN}},
    };
    const struct verbs_settings *settings = &endpoint->settings;
    enum connection connection =
        verbs_is_datagram(endpoint) ? CONNECTION_UD : verbs_connection(endpoint);
    struct ibv_qp_attr attributes = {
        .pkey_index = MAX(settings->pkey_index, 0),
        .port_num = endpoint->port.number,
        .qp_access_flags = remote_access(endpoint),
        .qkey = QKEY,
        .ah_attr = path_to(endpoint, peer),
        .path_mtu = verbs_mtu_code(endpoint->address.mtu_bytes),
        .dest_qp_num = peer->qpn,
        .rq_psn = peer->psn,
        .sq_psn = endpoint->address.psn,
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = RNR_TIMER_CODE,
        .timeout = verbs_parameter(settings, VERBS_QP_TIMEOUT),
        .retry_cnt = RETRY_LIMIT,
        .rnr_retry = RETRY_LIMIT,
    };

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        attributes.qp_state = steps[i].state;
        int error =
            ibv_modify_qp(endpoint->qp, &attributes, IBV_QP_STATE | steps[i].masks[connection]);
        if (error)
            return -abs(error);
    }
    if (!verbs_is_datagram(endpoint))
        return 0;
    endpoint->peer_qpn = peer->qpn;
    endpoint->peer_qkey = QKEY;
    endpoint->ah = ibv_create_ah(endpoint->pd, &attributes.ah_attr);
    return endpoint->ah ? 0 : -errno;
}

/* Fails, with the usable GIDs, if the one in use cannot reach the peer's. */
static int check_gid(struct verbs_endpoint *endpoint, const struct verbs_address *peer)
{
    struct verbs_settings in_use = endpoint->settings;

    in_use.device = endpoint->port.device;
    in_use.port = endpoint->port.number;
    in_use.gid_index = endpoint->port.gid.index;
    return verbs_port_find(endpoint->engine, &in_use, &(struct verbs_hints){.peer = peer},
                           &(struct verbs_port){0});
}

int verbs_connect(struct verbs_endpoint *endpoint, const struct verbs_address *peer)
{
    struct verbs_address *own = &endpoint->address;

    own->uses_gid |= peer->uses_gid;
    own->mtu_bytes = MIN(own->mtu_bytes, peer->mtu_bytes);
    const char *field = verbs_address_unroutable(peer, own->uses_gid);
    int error = field ? verbs_refuse_address(endpoint->engine, field) : check_gid(endpoint, peer);
    if (error)
        return error;
    error = make_ready(endpoint, peer);
    if (error == -ETIMEDOUT || error == -ENETUNREACH || error == -EHOSTUNREACH)
        return failure_set(&endpoint->engine->failure, error,
                           "GID %s of %s:%d has no route to the peer's, %s: %s; choose two that "
                           "can ping each other with -d and -x",
                           rdma_gid_describe(&endpoint->port.gid).text, endpoint->port.device,
                           endpoint->port.number, rdma_gid_address_text(&peer->gid).text,
                           strerror(-error));
    if (!error && endpoint->receive_cq)
        error = verbs_endpoint_post_receives(
            endpoint, verbs_parameter(&endpoint->settings, VERBS_RECEIVE_DEPTH));
    return error ? verbs_endpoint_fail(endpoint, error, "connect the queue pair") : 0;
}
