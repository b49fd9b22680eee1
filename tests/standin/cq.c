/* Completion queues. An entry is written at once, and polling shows it when it is due. */
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_FLIGHT_NS (10 * ONE_WAY_NS) /* unless a test has delayed it */

struct channel {
    struct ibv_comp_channel ibv;
    int fifo;
};

struct cq {
    union {
        struct ibv_cq ibv;
        struct ibv_cq_ex ex;
    };
    struct ibv_wc current; /* of the extended calls */
    struct shared_cq *shared;
    uint32_t head;
};

static struct cq *own[SLOTS];

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct channel *channel = calloc(1, sizeof(*channel));

    channel->ibv.context = context;
    channel->ibv.fd = fabric_new_fifo("channel", &channel->fifo);
    return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    close(channel->fd);
    free(channel);
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (cqe < 1 || cqe > 2 * QUEUE_DEPTH || comp_vector < 0 ||
        comp_vector >= context->num_comp_vectors)
        return refuse(EINVAL);
    int slot = fabric_take_slot(&fabric->cq_count);
    struct cq *cq = own[slot] = calloc(1, sizeof(*cq));

    cq->ibv = (struct ibv_cq){.context = context,
                              .channel = channel,
                              .cq_context = cq_context,
                              .handle = slot,
                              .cqe = cqe};
    cq->shared = memset(&fabric->cqs[slot], 0, sizeof(*cq->shared));
    if (channel) {
        cq->shared->channel = ((struct channel *)channel)->fifo;
        fabric_log("vector %d", comp_vector);
    }
    return &cq->ibv;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    own[cq->handle] = NULL;
    free(cq);
    return 0;
}

static void write_entry(int slot, const struct ibv_wc *wc, uint64_t due_ns, uint32_t sends_done)
{
    struct shared_cq *cq = &fabric->cqs[slot];
    uint32_t position = atomic_fetch_add_explicit(&cq->tail, 1, memory_order_relaxed);
    struct completion *entry = &cq->entries[position % ARRAY_SIZE(cq->entries)];

    entry->wc = *wc;
    entry->sends_done = sends_done;
    entry->due_ns = due_ns;
    entry->stamp = cq->channel ? device_ticks() : 0;
    atomic_store_explicit(&entry->sequence, position + 1, memory_order_release);
}

static void raise_event(int slot)
{
    if (atomic_exchange(&fabric->cqs[slot].armed, false))
        fabric_send("channel", fabric->cqs[slot].channel, &slot, sizeof(slot));
}

/* Nobody polls a queue that has a channel, so a child brings what a test has delayed. */
static void push_with_event(int slot, const struct ibv_wc *wc, uint64_t due_ns, uint32_t sends_done)
{
    uint64_t entry_delay_ns = SATURATING_SUB(due_ns, clock_now_ns() + LONGEST_FLIGHT_NS) +
                              atomic_exchange(&fabric->delay_ns, 0);
    uint64_t event_delay_ns = atomic_exchange(&fabric->event_delay_ns, 0);
    bool is_late = entry_delay_ns || event_delay_ns;

    if (is_late && fork())
        return;
    if (entry_delay_ns)
        clock_sleep_ns(entry_delay_ns);
    write_entry(slot, wc, 0, sends_done);
    if (event_delay_ns)
        clock_sleep_ns(event_delay_ns);
    raise_event(slot);
    if (is_late)
        _exit(0);
}

void cq_push(int slot, const struct ibv_wc *wc, uint64_t due_ns, uint32_t sends_done)
{
    (fabric->cqs[slot].channel ? push_with_event : write_entry)(slot, wc, due_ns, sends_done);
}

int cq_poll(struct ibv_cq *ibv, int limit, struct ibv_wc *wcs)
{
    struct cq *cq = (struct cq *)ibv;
    int count = 0;

    for (; count < limit; count++, cq->head++) {
        const struct completion *entry =
            &cq->shared->entries[cq->head % ARRAY_SIZE(cq->shared->entries)];

        if (atomic_load_explicit(&entry->sequence, memory_order_acquire) != cq->head + 1 ||
            clock_now_ns() < entry->due_ns)
            break;
        wcs[count] = entry->wc;
        if (!entry->sends_done)
            continue;
        struct qp *qp = own_qps[entry->wc.qp_num - device_of(ibv->context)->model->first_qpn];

        if (qp)
            qp->sends_done = entry->sends_done;
    }
    return count;
}

static int next_poll(struct ibv_cq_ex *ex)
{
    struct cq *cq = (struct cq *)ex;

    if (!cq_poll(&cq->ibv, 1, &cq->current))
        return ENOENT;
    ex->wr_id = cq->current.wr_id;
    ex->status = cq->current.status;
    return 0;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr UNUSED)
{
    return next_poll(ex);
}

static void end_poll(struct ibv_cq_ex *ex UNUSED)
{
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
    return ((struct cq *)ex)->current.opcode;
}

static uint32_t read_qp_num(struct ibv_cq_ex *ex)
{
    return ((struct cq *)ex)->current.qp_num;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
    return ((struct cq *)ex)->current.byte_len;
}

static uint32_t read_src_qp(struct ibv_cq_ex *ex)
{
    return ((struct cq *)ex)->current.src_qp;
}

static uint64_t read_completion_ts(struct ibv_cq_ex *ex)
{
    const struct cq *cq = (struct cq *)ex;

    return cq->shared->entries[(cq->head - 1) % ARRAY_SIZE(cq->shared->entries)].stamp;
}

struct ibv_cq_ex *cq_create_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *wanted)
{
    struct ibv_cq_ex *ex = (struct ibv_cq_ex *)ibv_create_cq(
        context, (int)wanted->cqe, wanted->cq_context, wanted->channel, (int)wanted->comp_vector);

    if (!ex)
        return NULL;
    ex->start_poll = start_poll;
    ex->next_poll = next_poll;
    ex->end_poll = end_poll;
    ex->read_opcode = read_opcode;
    ex->read_qp_num = wanted->wc_flags & IBV_WC_EX_WITH_QP_NUM ? read_qp_num : NULL;
    ex->read_byte_len = wanted->wc_flags & IBV_WC_EX_WITH_BYTE_LEN ? read_byte_len : NULL;
    ex->read_src_qp = wanted->wc_flags & IBV_WC_EX_WITH_SRC_QP ? read_src_qp : NULL;
    ex->read_completion_ts =
        wanted->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP ? read_completion_ts : NULL;
    return ex;
}

int cq_arm(struct ibv_cq *cq, int solicited_only UNUSED)
{
    ((struct cq *)cq)->shared->armed = true;
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    int slot = 0;

    if (read(channel->fd, &slot, sizeof(slot)) != sizeof(slot))
        return -1;
    *cq = &own[slot]->ibv;
    *cq_context = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq UNUSED, unsigned nevents UNUSED)
{
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    static char text[32];

    snprintf(text, sizeof(text), "status %d", status);
    return text;
}
