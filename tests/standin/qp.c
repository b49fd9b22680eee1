/* Makes and connects queue pairs, and refuses what the modelled NIC refuses. */
#include "standin.h"

#include <infiniband/efadv.h>
#include <stdlib.h>
#include <string.h>

struct qp *own_qps[SLOTS];

static struct ibv_qp *create(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
    const struct device *device = device_of(pd->context);
    const struct ibv_qp_cap *cap = &wanted->cap;

    if (!(device->model->connections & CONNECTION_BIT(wanted->qp_type)) || wanted->srq)
        return refuse(EOPNOTSUPP);
    if (cap->max_inline_data > device->model->max_inline || cap->max_send_wr > QUEUE_DEPTH ||
        cap->max_recv_wr > QUEUE_DEPTH)
        return refuse(EINVAL);
    int slot = fabric_take_slot(&fabric->qp_count) - 1;
    struct qp *qp = own_qps[slot] = calloc(1, sizeof(*qp));

    qp->ex.qp_base = (struct ibv_qp){
        .context = pd->context,
        .qp_context = wanted->qp_context,
        .pd = pd,
        .send_cq = wanted->send_cq,
        .recv_cq = wanted->recv_cq,
        .handle = slot,
        .qp_num = device->model->first_qpn + slot,
        .qp_type = wanted->qp_type,
    };
    work_request_attach(&qp->ex);
    qp->device = device;
    qp->attributes.cap = *cap;
    qp->signals_all = wanted->sq_sig_all;
    qp->shared = memset(&fabric->qps[slot], 0, sizeof(*qp->shared));
    qp->shared->link_layer = device->link_layer;
    qp->shared->lid = device->lid;
    qp->shared->receive_cq = (int)wanted->recv_cq->handle;
    for (size_t i = 0; i < ARRAY_SIZE(qp->shared->gids); i++)
        ibv_query_gid(pd->context, 1, (int)i, &qp->shared->gids[i]);
    fabric_log("queue pair %s", device->ibv.name);
    return &qp->ex.qp_base;
}

/* Only the vendor's library makes the vendor's own type. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    return qp_init_attr->qp_type == IBV_QPT_DRIVER ? refuse(EOPNOTSUPP) : create(pd, qp_init_attr);
}

/* The extended attributes begin with the plain ones. */
struct ibv_qp *qp_create_ex(struct ibv_context *context UNUSED, struct ibv_qp_init_attr_ex *wanted)
{
    return ibv_create_qp(wanted->pd, (struct ibv_qp_init_attr *)wanted);
}

struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *ibvpd, struct ibv_qp_init_attr *attr,
                                      uint32_t driver_qp_type)
{
    return attr->qp_type == IBV_QPT_DRIVER && driver_qp_type == EFADV_QP_DRIVER_TYPE_SRD
               ? create(ibvpd, attr)
               : refuse(EINVAL);
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *ibvctx UNUSED,
                                  struct ibv_qp_init_attr_ex *attr_ex,
                                  struct efadv_qp_init_attr *efa_attr, uint32_t inlen UNUSED)
{
    return efadv_create_driver_qp(attr_ex->pd, (struct ibv_qp_init_attr *)attr_ex,
                                  efa_attr->driver_qp_type);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return (struct ibv_qp_ex *)qp;
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
    qp->ex.qp_base.state = qp->attributes.qp_state = state;
    qp->shared->is_gone = state == IBV_QPS_ERR;
    qp->shared->receives = state == IBV_QPS_RTR || state == IBV_QPS_RTS;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    qp_set_state((struct qp *)qp, IBV_QPS_ERR);
    own_qps[qp->handle] = NULL;
    free(qp);
    return 0;
}

static int find_place(const struct device *device, const struct ibv_ah_attr *path,
                      struct place *place)
{
    *place = (struct place){path->grh.dgid, path->dlid, path->is_global};
    return path->port_num == 1 && (path->is_global || (device->lid && path->dlid)) ? 0 : EINVAL;
}

/* What the verbs specification requires for the step to `state`. */
static int required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
    bool is_connected = type == IBV_QPT_RC || type == IBV_QPT_UC;
    int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

    if (state == IBV_QPS_INIT)
        return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
    if (state == IBV_QPS_RTR && type == IBV_QPT_RC)
        return path | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    if (state == IBV_QPS_RTR)
        return is_connected ? path : 0;
    return state == IBV_QPS_RTS ? IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? retries : 0) : 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    struct qp *own = (struct qp *)qp;
    enum ibv_qp_state state = attr->qp_state;

    if (!(attr_mask & IBV_QP_STATE))
        return EINVAL;
    if (state != IBV_QPS_ERR &&
        (state != qp->state + 1 || attr_mask != (IBV_QP_STATE | required_mask(qp->qp_type, state))))
        return EINVAL;
    /* Only rdma_cm connects iWARP. */
    if (state == IBV_QPS_RTR && device_is_iwarp(own->device))
        return EINVAL;
    if (attr_mask & IBV_QP_AV) {
        if (find_place(own->device, &attr->ah_attr, &own->peer))
            return EINVAL;
        own->attributes.ah_attr = attr->ah_attr;
        own->attributes.dest_qp_num = attr->dest_qp_num;
    }
    if (attr_mask & IBV_QP_TIMEOUT)
        own->attributes.timeout = attr->timeout;
    if (attr_mask & IBV_QP_ACCESS_FLAGS)
        own->shared->access = attr->qp_access_flags;
    if (attr_mask & IBV_QP_QKEY)
        own->shared->qkey = attr->qkey;
    qp_set_state(own, state);
    return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask UNUSED,
                 struct ibv_qp_init_attr *init_attr)
{
    *attr = ((struct qp *)qp)->attributes;
    *init_attr = (struct ibv_qp_init_attr){.cap = attr->cap, .qp_type = qp->qp_type};
    return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp UNUSED, enum ibv_wr_opcode op UNUSED,
                               uint32_t flags UNUSED)
{
    return 1;
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc UNUSED,
                                     struct ibv_grh *grh UNUSED, uint8_t port_num UNUSED)
{
    struct ah *ah = calloc(1, sizeof(*ah));

    ah->ibv = (struct ibv_ah){.context = pd->context, .pd = pd};
    return &ah->ibv;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct place place;

    if (find_place(device_of(pd->context), attr, &place))
        return refuse(EINVAL);
    struct ibv_ah *ah = ibv_create_ah_from_wc(pd, NULL, NULL, 1);

    ((struct ah *)ah)->place = place;
    return ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    free(ah);
    return 0;
}
