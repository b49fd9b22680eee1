/*
 * A stand-in for an RDMA device, for tests only. It replaces libibverbs, librdmacm and the vendors'
 * libraries, and moves messages through shared memory without a syscall. It is for single-threaded
 * programs. tests/rig/standin.py sets it up, and docs/testing.md says what it cannot show.
 */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"

#define ONE_WAY_NS 1000
#define SLOTS 256 /* of each kind, in the life of one fabric */
#define QUEUE_DEPTH 1024
#define GRH_BYTES 40
#define CLOCK_KHZ 250000
#define CLOCK_MASK ((1ULL << 41) - 1)

/* What one kind of NIC offers and refuses. */
struct model {
    const char *driver;
    enum ibv_node_type node_type;
    uint32_t vendor_id;
    uint32_t part_id;
    uint32_t first_qpn;
    uint32_t max_inline;
    uint32_t max_message;
    unsigned connections; /* CONNECTION_BIT of each type of queue pair */
    bool has_rdma;        /* reads and writes */
    bool has_atomics;
    bool has_timestamps;
    bool signals_all; /* it refuses a request that asks for no completion */
};

#define CONNECTION_BIT(type) (1U << (type) % 32)

/* Where a queue pair is, or where its packets go. Zeroed, it reaches any port. */
struct place {
    union ibv_gid gid;
    uint16_t lid;
    bool by_gid;
};

/* Each device has one port, which sysfs describes. */
struct device {
    struct ibv_device ibv;
    const struct model *model;
    uint8_t link_layer;
    uint16_t lid;
    struct ibv_context *cm_context;
};

struct shared_mr {
    uint64_t start;
    uint64_t length; /* 0 once it is deregistered */
    unsigned access;
};

struct completion {
    _Alignas(CACHE_LINE) _Atomic uint32_t sequence; /* its position plus one, once it is written */
    uint32_t sends_done; /* by its queue pair, if it is a send's; else 0 */
    uint64_t due_ns;
    uint64_t stamp;
    struct ibv_wc wc;
};

struct shared_cq {
    _Alignas(CACHE_LINE) _Atomic uint32_t tail;
    _Alignas(CACHE_LINE) _Atomic bool armed;
    int channel; /* its FIFO; 0 for none */
    struct completion entries[2 * QUEUE_DEPTH];
};

struct receive {
    _Alignas(CACHE_LINE) _Atomic uint32_t sequence;
    uint64_t wr_id;
    struct ibv_sge piece;
};

/* The peer writes receives_taken, so it has a cache line of its own. */
struct shared_qp {         // NOLINT(clang-analyzer-optin.performance.Padding)
    _Atomic bool receives; /* from RTR until it fails or is destroyed */
    _Atomic bool is_gone;
    uint8_t link_layer;
    uint16_t lid;
    union ibv_gid gids[4];
    unsigned access;
    uint32_t qkey;
    int receive_cq;
    _Alignas(CACHE_LINE) _Atomic uint32_t receives_taken;
    struct receive queue[QUEUE_DEPTH];
};

/* An rdma_cm identifier. */
struct shared_id {
    _Atomic bool listens;
    int channel;
    struct sockaddr_in address;
};

/* All processes map this from one file. Slot 0 of each kind is unused, except for queue pairs. */
struct fabric {
    _Atomic uint64_t
        delay_ns; /* a test writes it, and the next request's completion is that late */
    _Atomic uint64_t event_delay_ns; /* the same for the next completion event */
    _Atomic int mr_count, cq_count, qp_count, id_count, fifo_count;
    struct shared_mr mrs[SLOTS];
    struct shared_id ids[SLOTS];
    struct shared_qp qps[SLOTS];
    struct shared_cq cqs[SLOTS];
};

struct ah {
    struct ibv_ah ibv;
    struct place place;
};

struct qp {
    struct ibv_qp_ex ex; /* begins with the struct ibv_qp */
    const struct device *device;
    struct shared_qp *shared;
    struct ibv_qp_attr attributes;
    struct place peer; /* if it is connected */
    bool signals_all;
    uint32_t sends_posted;
    uint32_t sends_done;
    uint32_t receives_posted;
    /* What the ibv_wr_* calls are building. */
    struct ibv_send_wr request;
    struct ibv_sge piece;
    int request_error;
};

#pragma GCC visibility push(hidden)

extern struct fabric *fabric;

/* fabric.c */
void fabric_join(void);
void fabric_die(const char *format, ...) PRINTF_LIKE(1) __attribute__((noreturn));
/* Adds a line to the file "log", which tests read. */
void fabric_log(const char *format, ...) PRINTF_LIKE(1);
/* Opens the fabric's file KIND-NUMBER, and makes it if it is not there. */
int fabric_open(const char *kind, int number);
int fabric_take_slot(_Atomic int *count);
/* Returns the descriptor of a new FIFO. */
int fabric_new_fifo(const char *kind, int *number);
void fabric_send(const char *kind, int number, const void *bytes, size_t length);

/* device.c */
static inline const struct device *device_of(const struct ibv_context *context)
{
    return (const struct device *)context->device;
}
uint64_t device_ticks(void);
bool device_is_iwarp(const struct device *device);
/* The context that rdma_cm uses for an interface's device; NULL if the interface has none. */
struct ibv_context *device_context_of_interface(const char *name);

/* memory.c: this process's view of registered memory; NULL unless the key allows `access`. */
uint8_t *memory_at(uint32_t key, uint64_t address, uint64_t length, unsigned access);

/* cq.c */
void cq_push(int slot, const struct ibv_wc *wc, uint64_t due_ns, uint32_t sends_done);
int cq_poll(struct ibv_cq *ibv, int limit, struct ibv_wc *wcs);
struct ibv_cq_ex *cq_create_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *wanted);
int cq_arm(struct ibv_cq *cq, int solicited_only);

/* qp.c */
extern struct qp *own_qps[SLOTS];
struct ibv_qp *qp_create_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *wanted);
void qp_set_state(struct qp *qp, enum ibv_qp_state state);

/* wire.c */
int wire_post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int wire_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused);

/* work_request.c */
void work_request_attach(struct ibv_qp_ex *ex);

#pragma GCC visibility pop

static inline void *refuse(int error)
{
    errno = error;
    return NULL;
}
