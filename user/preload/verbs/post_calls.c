/* What runs in place of ibv_post_send and the ibv_wr_* calls. */
#include "preload/verbs/objects.h"

static enum verbs_operation operation_of(enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
        return VERBS_SEND;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return VERBS_WRITE;
    case IBV_WR_RDMA_READ:
        return VERBS_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return VERBS_ATOMIC;
    default:
        return VERBS_OTHER;
    }
}

/* Some providers fail without naming a request. Then they have taken none. */
static uint32_t count_before(const struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    uint32_t count = 0;

    for (; refused && request && request != *refused; request = request->next)
        count++;
    return request ? count : 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **refused)
{
    static struct send_queue unknown; /* it is never timed, so its requests are only counted */
    const struct device *device = registry_find(qp->context, KEY_CONTEXT);
    struct pair *pair = registry_find(qp, KEY_QP);
    struct send_queue *queue = pair ? &pair->queue : &unknown;
    struct batch batch = batch_at(now_ns());

    for (const struct ibv_send_wr *request = first; request; request = request->next)
        queue_add(queue, &batch, request->wr_id, operation_of(request->opcode),
                  request->send_flags);
    int error = device->real.context.ops.post_send(qp, first, refused);

    queue_end_batch(queue, &batch, error ? count_before(first, refused) : batch.count);
    return error;
}

void replace_post_send(struct ibv_context *context, struct device *device)
{
    REPLACE(&context->ops, &device->real.context.ops, post_send, post_send);
}

/* The provider holds its lock from here to the end of the batch. */
static void wr_start(struct ibv_qp_ex *qp)
{
    struct pair *pair = registry_find(qp, KEY_QP);
    uint64_t start_ns = now_ns();

    pair->real.wr_start(qp);
    pair->batch = batch_at(start_ns);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
    struct pair *pair = registry_find(qp, KEY_QP);
    const struct batch batch = pair->batch;
    int error = pair->real.wr_complete(qp);

    queue_end_batch(&pair->queue, &batch, error ? 0 : batch.count);
    return error;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
    struct pair *pair = registry_find(qp, KEY_QP);

    queue_end_batch(&pair->queue, &pair->batch, 0);
    pair->real.wr_abort(qp);
}

/* Adds the request that is being built, and gives the provider's table. */
static const struct ibv_qp_ex *add(const struct ibv_qp_ex *qp, enum verbs_operation operation)
{
    struct pair *pair = registry_find(qp, KEY_QP);

    queue_add(&pair->queue, &pair->batch, qp->wr_id, operation, qp->wr_flags);
    return &pair->real;
}

static void wr_send(struct ibv_qp_ex *qp)
{
    add(qp, VERBS_SEND)->wr_send(qp);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
    add(qp, VERBS_SEND)->wr_send_imm(qp, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
    add(qp, VERBS_SEND)->wr_send_inv(qp, key);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
    add(qp, VERBS_WRITE)->wr_rdma_write(qp, key, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t key, uint64_t address,
                              __be32 immediate)
{
    add(qp, VERBS_WRITE)->wr_rdma_write_imm(qp, key, address, immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
    add(qp, VERBS_READ)->wr_rdma_read(qp, key, address);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t key, uint64_t address,
                              uint64_t compare, uint64_t swap)
{
    add(qp, VERBS_ATOMIC)->wr_atomic_cmp_swp(qp, key, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t key, uint64_t address,
                                uint64_t amount)
{
    add(qp, VERBS_ATOMIC)->wr_atomic_fetch_add(qp, key, address, amount);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *window, uint32_t key,
                       const struct ibv_mw_bind_info *info)
{
    add(qp, VERBS_OTHER)->wr_bind_mw(qp, window, key, info);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
    add(qp, VERBS_OTHER)->wr_local_inv(qp, key);
}

static void wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t length, uint16_t segment)
{
    add(qp, VERBS_OTHER)->wr_send_tso(qp, header, length, segment);
}

/* Entries after wr_abort are left alone, because an older libibverbs has no room for them. */
void replace_extended_posts(struct ibv_qp_ex *qp, struct pair *pair)
{
    REPLACE(qp, &pair->real, wr_start, wr_start);
    REPLACE(qp, &pair->real, wr_complete, wr_complete);
    REPLACE(qp, &pair->real, wr_abort, wr_abort);
    REPLACE(qp, &pair->real, wr_send, wr_send);
    REPLACE(qp, &pair->real, wr_send_imm, wr_send_imm);
    REPLACE(qp, &pair->real, wr_send_inv, wr_send_inv);
    REPLACE(qp, &pair->real, wr_rdma_write, wr_rdma_write);
    REPLACE(qp, &pair->real, wr_rdma_write_imm, wr_rdma_write_imm);
    REPLACE(qp, &pair->real, wr_rdma_read, wr_rdma_read);
    REPLACE(qp, &pair->real, wr_atomic_cmp_swp, wr_atomic_cmp_swp);
    REPLACE(qp, &pair->real, wr_atomic_fetch_add, wr_atomic_fetch_add);
    REPLACE(qp, &pair->real, wr_bind_mw, wr_bind_mw);
    REPLACE(qp, &pair->real, wr_local_inv, wr_local_inv);
    REPLACE(qp, &pair->real, wr_send_tso, wr_send_tso);
}
