/*
 * The data path. The poster's CPU does the NIC's work, and the time of flight is imitated. A
 * completion shows only when it is due. A write has none at its target, so its poster waits.
 */
#include "standin.h"

#include <string.h>

#include "base/clock.h"

/* How long a reliable send waits for the peer to be ready. */
#define RETRY_NS (10 * NS_PER_SECOND)

struct transfer {
    struct qp *qp;
    const struct ibv_send_wr *request;
    struct shared_qp *peer;
    uint32_t peer_qpn;
    uint8_t *local;
    uint32_t length;
    uint64_t posted_ns;
};

static bool is_reliable(const struct qp *qp)
{
    return qp->ex.qp_base.qp_type == IBV_QPT_RC || qp->ex.qp_base.qp_type == IBV_QPT_DRIVER;
}

static bool is_datagram(const struct qp *qp)
{
    return qp->ex.qp_base.qp_type == IBV_QPT_UD || qp->ex.qp_base.qp_type == IBV_QPT_DRIVER;
}

static bool is_at(const struct shared_qp *qp, const struct place *place)
{
    if (!place->by_gid)
        return !place->lid || place->lid == qp->lid;
    for (size_t i = 0; i < ARRAY_SIZE(qp->gids); i++) {
        if (memcmp(&qp->gids[i], &place->gid, sizeof(place->gid)) == 0)
            return true;
    }
    return false;
}

static bool keeps_trying(const struct transfer *transfer)
{
    return is_reliable(transfer->qp) && !transfer->peer->is_gone &&
           clock_now_ns() - transfer->posted_ns < RETRY_NS;
}

static bool find_peer(struct transfer *transfer)
{
    const struct qp *qp = transfer->qp;
    const struct ibv_send_wr *request = transfer->request;
    const struct place *place =
        is_datagram(qp) ? &((struct ah *)request->wr.ud.ah)->place : &qp->peer;

    transfer->peer_qpn = is_datagram(qp) ? request->wr.ud.remote_qpn : qp->attributes.dest_qp_num;
    uint32_t slot = transfer->peer_qpn - qp->device->model->first_qpn;

    if (slot >= SLOTS)
        return false;
    transfer->peer = &fabric->qps[slot];
    if (transfer->peer->link_layer != qp->device->link_layer || !is_at(transfer->peer, place))
        return false;
    while (!transfer->peer->receives) {
        if (!keeps_trying(transfer))
            return false;
    }
    return !is_datagram(qp) || request->wr.ud.remote_qkey == transfer->peer->qkey;
}

static enum ibv_wc_status send_message(const struct transfer *transfer)
{
    const struct ibv_qp *own = &transfer->qp->ex.qp_base;
    struct shared_qp *peer = transfer->peer;
    uint32_t position = atomic_load_explicit(&peer->receives_taken, memory_order_relaxed);
    const struct receive *receive = &peer->queue[position % QUEUE_DEPTH];
    uint32_t header = own->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;

    while (atomic_load_explicit(&receive->sequence, memory_order_acquire) != position + 1) {
        if (!keeps_trying(transfer))
            return IBV_WC_RNR_RETRY_EXC_ERR;
    }
    struct ibv_wc wc = {
        .wr_id = receive->wr_id,
        .opcode = IBV_WC_RECV,
        .byte_len = header + transfer->length,
        .imm_data = transfer->request->imm_data,
        .qp_num = transfer->peer_qpn,
        .src_qp = own->qp_num,
        .wc_flags = transfer->request->opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_WITH_IMM : 0,
    };
    uint8_t *target = wc.byte_len > receive->piece.length
                          ? NULL
                          : memory_at(receive->piece.lkey, receive->piece.addr, wc.byte_len,
                                      IBV_ACCESS_LOCAL_WRITE);

    if (target)
        memcpy(target + header, transfer->local, transfer->length);
    else
        wc.status = IBV_WC_LOC_LEN_ERR;
    atomic_store_explicit(&peer->receives_taken, position + 1, memory_order_release);
    cq_push(peer->receive_cq, &wc, transfer->posted_ns + ONE_WAY_NS, 0);
    return target ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR;
}

static uint8_t *remote_memory(const struct transfer *transfer, uint32_t key, uint64_t address,
                              unsigned access)
{
    return transfer->peer->access & access ? memory_at(key, address, transfer->length, access)
                                           : NULL;
}

static enum ibv_wc_status read_or_write(const struct transfer *transfer)
{
    const struct ibv_send_wr *request = transfer->request;
    bool writes = request->opcode == IBV_WR_RDMA_WRITE;
    uint8_t *remote = remote_memory(transfer, request->wr.rdma.rkey, request->wr.rdma.remote_addr,
                                    writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ);
    uint32_t last = transfer->length - 1;

    if (!remote)
        return IBV_WC_REM_ACCESS_ERR;
    if (!writes) {
        memcpy(transfer->local, remote, transfer->length);
        return IBV_WC_SUCCESS;
    }
    while (clock_now_ns() < transfer->posted_ns + ONE_WAY_NS)
        continue;
    memcpy(remote, transfer->local, last);
    __atomic_store_n(&remote[last], transfer->local[last], __ATOMIC_RELEASE);
    return IBV_WC_SUCCESS;
}

static enum ibv_wc_status change_word(const struct transfer *transfer)
{
    const struct ibv_send_wr *request = transfer->request;
    _Atomic uint64_t *word =
        (_Atomic uint64_t *)remote_memory(transfer, request->wr.atomic.rkey,
                                          request->wr.atomic.remote_addr, IBV_ACCESS_REMOTE_ATOMIC);
    uint64_t before = request->wr.atomic.compare_add;

    if (!word || transfer->length != sizeof(*word) || (uintptr_t)word % sizeof(*word))
        return IBV_WC_REM_ACCESS_ERR;
    if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        before = atomic_fetch_add(word, before);
    else
        atomic_compare_exchange_strong(word, &before, request->wr.atomic.swap);
    memcpy(transfer->local, &before, sizeof(before));
    return IBV_WC_SUCCESS;
}

static const struct operation {
    enum ibv_wc_status (*carry_out)(const struct transfer *transfer);
    enum ibv_wc_opcode completes_as;
    bool has_response;
} operations[] = {
    [IBV_WR_SEND] = {send_message, IBV_WC_SEND, false},
    [IBV_WR_SEND_WITH_IMM] = {send_message, IBV_WC_SEND, false},
    [IBV_WR_RDMA_WRITE] = {read_or_write, IBV_WC_RDMA_WRITE, false},
    [IBV_WR_RDMA_READ] = {read_or_write, IBV_WC_RDMA_READ, true},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {change_word, IBV_WC_COMP_SWAP, true},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {change_word, IBV_WC_FETCH_ADD, true},
};

static int check_request(const struct qp *qp, const struct ibv_send_wr *request)
{
    const struct model *model = qp->device->model;

    if (request->opcode >= ARRAY_SIZE(operations) || request->num_sge != 1)
        return EINVAL;
    const struct operation *operation = &operations[request->opcode];
    uint32_t length = request->sg_list->length;

    if (!operation->carry_out || !length || qp->ex.qp_base.state < IBV_QPS_RTS ||
        (operation->carry_out != send_message && is_datagram(qp)) ||
        (operation->has_response && qp->ex.qp_base.qp_type != IBV_QPT_RC) ||
        (operation->carry_out == change_word && !model->has_atomics) ||
        (model->signals_all && !qp->signals_all && !(request->send_flags & IBV_SEND_SIGNALED)) ||
        (request->send_flags & IBV_SEND_INLINE && length > qp->attributes.cap.max_inline_data))
        return EINVAL;
    return qp->sends_posted - qp->sends_done >= MAX(qp->attributes.cap.max_send_wr, 1) ? ENOMEM : 0;
}

static enum ibv_wc_status transmit(struct transfer *transfer, const struct operation *operation)
{
    const struct qp *qp = transfer->qp;
    const struct ibv_sge *piece = transfer->request->sg_list;
    /* iWARP answers a read with a write into the reader's buffer. */
    unsigned sink = device_is_iwarp(qp->device) ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_LOCAL_WRITE;

    if (qp->ex.qp_base.state == IBV_QPS_ERR)
        return IBV_WC_WR_FLUSH_ERR;
    if (piece->length > qp->device->model->max_message)
        return IBV_WC_LOC_LEN_ERR;
    transfer->length = piece->length;
    transfer->local = transfer->request->send_flags & IBV_SEND_INLINE
                          ? (uint8_t *)piece->addr
                          : memory_at(piece->lkey, piece->addr, piece->length,
                                      operation->has_response ? sink : 0);
    if (!transfer->local)
        return IBV_WC_LOC_PROT_ERR;
    enum ibv_wc_status status =
        find_peer(transfer) ? operation->carry_out(transfer) : IBV_WC_RETRY_EXC_ERR;

    return is_reliable(qp) ? status : IBV_WC_SUCCESS;
}

static void post(struct qp *qp, const struct ibv_send_wr *request)
{
    const struct operation *operation = &operations[request->opcode];
    struct transfer transfer = {.qp = qp, .request = request, .posted_ns = clock_now_ns()};
    const struct ibv_wc wc = {
        .wr_id = request->wr_id,
        .status = transmit(&transfer, operation),
        .opcode = operation->completes_as,
        .qp_num = qp->ex.qp_base.qp_num,
    };
    /*
     * A real acknowledgement overtakes the peer's reply. Here it is due as the message arrives, so
     * that a program which waits for it loses nothing.
     */
    uint64_t due_ns = transfer.posted_ns + ONE_WAY_NS * (1 + operation->has_response);

    if (unlikely(fabric->delay_ns))
        due_ns += atomic_exchange(&fabric->delay_ns, 0);
    qp->sends_posted++;
    if (wc.status != IBV_WC_SUCCESS)
        qp_set_state(qp, IBV_QPS_ERR);
    if (wc.status != IBV_WC_SUCCESS || qp->signals_all || request->send_flags & IBV_SEND_SIGNALED)
        cq_push((int)qp->ex.qp_base.send_cq->handle, &wc, due_ns, qp->sends_posted);
}

int wire_post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    for (; request; request = request->next) {
        int error = check_request((struct qp *)qp, request);

        if (error) {
            *refused = request;
            return error;
        }
        post((struct qp *)qp, request);
    }
    return 0;
}

int wire_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    struct qp *own = (struct qp *)qp;

    for (; request; request = request->next) {
        struct receive *receive = &own->shared->queue[own->receives_posted % QUEUE_DEPTH];

        *refused = request;
        if (qp->state == IBV_QPS_RESET || request->num_sge != 1)
            return EINVAL;
        if (own->receives_posted - own->shared->receives_taken >= QUEUE_DEPTH)
            return ENOMEM;
        receive->wr_id = request->wr_id;
        receive->piece = *request->sg_list;
        atomic_store_explicit(&receive->sequence, ++own->receives_posted, memory_order_release);
    }
    return 0;
}
