/* The ibv_wr_* calls, which perftest uses on mlx5 and EFA. They build an ordinary request. */
#include "standin.h"

static void flush(struct qp *qp)
{
    if (qp->request.sg_list && !qp->request_error)
        qp->request_error =
            wire_post_send(&qp->ex.qp_base, &qp->request, &(struct ibv_send_wr *){0});
    qp->request.sg_list = NULL;
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode)
{
    struct qp *qp = (struct qp *)ex;

    flush(qp);
    qp->request.wr_id = ex->wr_id;
    qp->request.send_flags = ex->wr_flags & ~IBV_SEND_INLINE;
    qp->request.opcode = opcode;
    qp->request.sg_list = &qp->piece;
    qp->request.num_sge = 1;
    return &qp->request;
}

static void start(struct ibv_qp_ex *ex)
{
    ((struct qp *)ex)->request_error = 0;
}

static int complete(struct ibv_qp_ex *ex)
{
    flush((struct qp *)ex);
    return ((struct qp *)ex)->request_error;
}

static void add_send(struct ibv_qp_ex *ex)
{
    begin(ex, IBV_WR_SEND);
}

static void add_rdma(struct ibv_send_wr *request, uint32_t key, uint64_t address)
{
    request->wr.rdma.rkey = key;
    request->wr.rdma.remote_addr = address;
}

static void add_write(struct ibv_qp_ex *ex, uint32_t key, uint64_t address)
{
    add_rdma(begin(ex, IBV_WR_RDMA_WRITE), key, address);
}

static void add_read(struct ibv_qp_ex *ex, uint32_t key, uint64_t address)
{
    add_rdma(begin(ex, IBV_WR_RDMA_READ), key, address);
}

static void add_swap(struct ibv_qp_ex *ex, uint32_t key, uint64_t address, uint64_t compare,
                     uint64_t swap)
{
    struct ibv_send_wr *request = begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP);

    request->wr.atomic.rkey = key;
    request->wr.atomic.remote_addr = address;
    request->wr.atomic.compare_add = compare;
    request->wr.atomic.swap = swap;
}

static void add_addition(struct ibv_qp_ex *ex, uint32_t key, uint64_t address, uint64_t amount)
{
    add_swap(ex, key, address, amount, 0);
    ((struct qp *)ex)->request.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static void set_destination(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
    struct ibv_send_wr *request = &((struct qp *)ex)->request;

    request->wr.ud.ah = ah;
    request->wr.ud.remote_qpn = qpn;
    request->wr.ud.remote_qkey = qkey;
}

static void set_piece(struct ibv_qp_ex *ex, uint32_t key, uint64_t address, uint32_t length)
{
    ((struct qp *)ex)->piece = (struct ibv_sge){address, length, key};
}

static void set_inline_data(struct ibv_qp_ex *ex, void *bytes, size_t length)
{
    set_piece(ex, 0, (uintptr_t)bytes, (uint32_t)length);
    ((struct qp *)ex)->request.send_flags |= IBV_SEND_INLINE;
}

void work_request_attach(struct ibv_qp_ex *ex)
{
    ex->wr_start = start;
    ex->wr_complete = complete;
    ex->wr_send = add_send;
    ex->wr_rdma_write = add_write;
    ex->wr_rdma_read = add_read;
    ex->wr_atomic_cmp_swp = add_swap;
    ex->wr_atomic_fetch_add = add_addition;
    ex->wr_set_ud_addr = set_destination;
    ex->wr_set_sge = set_piece;
    ex->wr_set_inline_data = set_inline_data;
}
