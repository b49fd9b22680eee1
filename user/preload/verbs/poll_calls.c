/*
 * What runs in place of ibv_poll_cq, ibv_start_poll and ibv_next_poll. The clock is read before a
 * poll: if the poll finds nothing, every request was still under way at that instant.
 */
#include <errno.h>

#include "preload/verbs/objects.h"

static struct verbs_polls *polls_of(const struct completion_queue *state)
{
    return state && ACQUIRE(state->generation) == region_generation ? state->polls : NULL;
}

static struct poll poll_begin(const struct verbs_polls *polls)
{
    return (struct poll){.empty_ns = LOAD(polls->empty_ns),
                         .earlier_ns = LOAD(polls->earlier_ns),
                         .is_armed = LOAD(polls->is_armed)};
}

static void note_empty(struct verbs_polls *polls, const struct poll *poll, uint64_t start_ns)
{
    STORE(polls->earlier_ns, poll->empty_ns);
    STORE(polls->empty_ns, start_ns);
}

static void take(const struct ibv_cq *cq, const struct verbs_polls *polls, const struct poll *poll,
                 const struct ibv_wc *wc)
{
    struct send_queue *queue = registry_find(cq->context, wc->qp_num % KEY_CONTEXT);

    if (!queue || !queue_is_timed(queue))
        return;
    if (wc->status == IBV_WC_SUCCESS && wc->opcode & IBV_WC_RECV)
        queue_receive(queue, poll);
    else if (queue->polls == polls)
        queue_complete(queue, poll, wc->wr_id, wc->status, wc->opcode);
}

static int poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wcs)
{
    const struct device *device = registry_find(cq->context, KEY_CONTEXT);
    struct verbs_polls *polls = polls_of(registry_find(cq, KEY_CQ));

    if (UNLIKELY(!polls))
        return device->real.context.ops.poll_cq(cq, limit, wcs);
    struct poll poll = poll_begin(polls);
    uint64_t start_ns = now_ns();
    int count = device->real.context.ops.poll_cq(cq, limit, wcs);

    poll.end_ns = count > 0 ? now_ns() : 0;
    for (int i = 0; i < count; i++)
        take(cq, polls, &poll, &wcs[i]);
    if (count >= 0 && count < limit)
        note_empty(polls, &poll, start_ns);
    return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    const struct device *device = registry_find(cq->context, KEY_CONTEXT);

    note_armed(cq);
    return device->real.context.ops.req_notify_cq(cq, solicited_only);
}

void replace_poll_cq(struct ibv_context *context, struct device *device)
{
    REPLACE(&context->ops, &device->real.context.ops, poll_cq, poll_cq);
    REPLACE(&context->ops, &device->real.context.ops, req_notify_cq, req_notify_cq);
}

/* `attr` is that of ibv_start_poll. */
static inline int poll_extended(struct ibv_cq_ex *cq, bool starts, struct ibv_poll_cq_attr *attr)
{
    const struct completion_queue *state = registry_find(cq, KEY_CQ);
    struct verbs_polls *polls = polls_of(state);
    struct poll poll = polls ? poll_begin(polls) : (struct poll){0};
    uint64_t start_ns = now_ns();
    int error = starts ? state->real.start_poll(cq, attr) : state->real.next_poll(cq);

    if (polls && error == ENOENT)
        note_empty(polls, &poll, start_ns);
    if (error || !polls)
        return error;
    poll.end_ns = now_ns();
    const struct ibv_wc wc = {.wr_id = cq->wr_id,
                              .status = cq->status,
                              .opcode = cq->status ? IBV_WC_SEND : cq->read_opcode(cq),
                              .qp_num = cq->read_qp_num(cq)};

    take(ibv_cq_ex_to_cq(cq), polls, &poll, &wc);
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    return poll_extended(cq, true, attr);
}

static int next_poll(struct ibv_cq_ex *cq)
{
    return poll_extended(cq, false, NULL);
}

void replace_extended_polls(struct ibv_cq_ex *cq, struct completion_queue *state)
{
    REPLACE(cq, &state->real, start_poll, start_poll);
    REPLACE(cq, &state->real, next_poll, next_poll);
}
