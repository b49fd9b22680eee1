/*
 * A reliable queue pair that is connected to itself, through the classic or the extended calls.
 * libibverbs is loaded as NCCL loads it: with dlopen and dlvsym.
 */
#pragma once

#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/mman.h>

#define DEPTH 512
#define BUFFER_BYTES 4096
#define CALL(name) ((__typeof__(name) *)need(dlvsym(library, #name, "IBVERBS_1.1"), #name))

static void *library;
static bool is_extended;
static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_qp_ex *qp_ex;
static struct ibv_mr *mr;

static void *need(void *made, const char *what)
{
    if (!made)
        err(1, "%s", what);
    return made;
}

static void modify(struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
    attr->qp_state = state;
    if (CALL(ibv_modify_qp)(qp, attr, IBV_QP_STATE | mask))
        errx(1, "cannot reach state %d", state);
}

static void connect_to_itself(void)
{
    struct ibv_port_attr port;
    struct ibv_qp_attr attr = {
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .timeout = 20,
        .retry_cnt = 7,
        .rnr_retry = 7,
        .ah_attr = {.port_num = 1, .grh = {.sgid_index = 1, .hop_limit = 1}}};

    verbs_get_ctx(context)->query_port(context, 1, &port, sizeof(port));
    attr.ah_attr.dlid = port.lid;
    attr.ah_attr.is_global = !port.lid;
    CALL(ibv_query_gid)(context, 1, 1, &attr.ah_attr.grh.dgid);
    modify(&attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    modify(&attr, IBV_QPS_RTR,
           IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    modify(&attr, IBV_QPS_RTS,
           IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
               IBV_QP_MAX_QP_RD_ATOMIC);
}

static void make_pair(struct ibv_pd *pd)
{
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {.max_send_wr = DEPTH, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = pd,
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE};
    __typeof__(ibv_qp_to_qp_ex) *extend = need(dlsym(library, "ibv_qp_to_qp_ex"), "dlsym");

    qp = need(is_extended ? verbs_get_ctx(context)->create_qp_ex(context, &attr)
                          : CALL(ibv_create_qp)(pd, (struct ibv_qp_init_attr *)&attr),
              "queue pair");
    qp_ex = is_extended ? extend(qp) : NULL;
    connect_to_itself();
}

static void open_link(bool has_channel)
{
    void *buffer =
        mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    library = need(dlopen("libibverbs.so.1", RTLD_NOW), "dlopen");
    context = need(CALL(ibv_open_device)(need(*CALL(ibv_get_device_list)(NULL), "device")), "open");
    struct ibv_pd *pd = need(CALL(ibv_alloc_pd)(context), "protection domain");
    __typeof__(ibv_create_comp_channel) *make_channel = dlsym(library, "ibv_create_comp_channel");

    channel = has_channel ? make_channel(context) : NULL;
    mr = need(
        CALL(ibv_reg_mr)(pd, buffer, BUFFER_BYTES,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE),
        "memory region");
    cq = need(is_extended
                  ? (void *)ibv_create_cq_ex(
                        context, &(struct ibv_cq_init_attr_ex){2 * DEPTH, .channel = channel})
                  : CALL(ibv_create_cq)(context, 2 * DEPTH, NULL, channel, 0),
              "completion queue");
    make_pair(pd);
}

static struct ibv_send_wr request_of(enum ibv_wr_opcode opcode, uint64_t id, unsigned flags)
{
    static __thread struct ibv_sge piece;

    piece = (struct ibv_sge){(uintptr_t)mr->addr, 8, mr->lkey};
    return (struct ibv_send_wr){.wr_id = id,
                                .sg_list = &piece,
                                .num_sge = 1,
                                .opcode = opcode,
                                .send_flags = flags,
                                .wr.rdma = {(uintptr_t)mr->addr + 64, mr->rkey}};
}

/* A chain of reads and writes. */
static int post(struct ibv_send_wr *request)
{
    if (!is_extended)
        return ibv_post_send(qp, request, &(struct ibv_send_wr *){0});
    ibv_wr_start(qp_ex);
    for (; request; request = request->next) {
        qp_ex->wr_id = request->wr_id;
        qp_ex->wr_flags = request->send_flags;
        if (request->opcode == IBV_WR_RDMA_READ)
            ibv_wr_rdma_read(qp_ex, request->wr.rdma.rkey, request->wr.rdma.remote_addr);
        else
            ibv_wr_rdma_write(qp_ex, request->wr.rdma.rkey, request->wr.rdma.remote_addr);
        ibv_wr_set_sge(qp_ex, mr->lkey, request->sg_list->addr, request->sg_list->length);
    }
    return ibv_wr_complete(qp_ex);
}

/* Fills in the id and the status. */
static bool poll_once(struct ibv_wc *wc)
{
    struct ibv_cq_ex *cq_ex = (struct ibv_cq_ex *)cq;

    if (!is_extended)
        return ibv_poll_cq(cq, 1, wc) == 1;
    if (ibv_start_poll(cq_ex, &(struct ibv_poll_cq_attr){0}))
        return false;
    wc->wr_id = cq_ex->wr_id;
    wc->status = cq_ex->status;
    ibv_end_poll(cq_ex);
    return true;
}
