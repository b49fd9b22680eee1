#include "preload/verbs/objects.h"

#include <string.h>

#include "preload/verbs/symbols.h"

#define FEWEST_REQUESTS 64
#define SIZE_CLASSES 16
#define MOST_SPARES 256
#define KNOWN_CQ_FIELDS (IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)

/* The queues of destroyed queue pairs, which new ones take over. */
struct spares {
    struct verbs_queue *queues[MOST_SPARES];
    unsigned count;
};

static struct {
    unsigned generation;
    unsigned named_count;
    struct block shared_tracks;
    struct spares queues[SIZE_CLASSES];
} stock;

static bool enter(void)
{
    bool listens = region_enter();

    if (stock.generation && stock.generation != region_generation)
        memset(&stock, 0, sizeof(stock));
    stock.generation = region_generation;
    return listens;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    const struct device *device = registry_find(context, KEY_CONTEXT);

    return adopt_extended_qp(device->real.create_qp_ex(context, attr), attr);
}

struct ibv_cq_init_attr_ex *with_qp_number(struct ibv_cq_init_attr_ex *attr,
                                           struct ibv_cq_init_attr_ex *copy)
{
    if (!attr || attr->wc_flags & IBV_WC_EX_WITH_QP_NUM || attr->comp_mask & ~KNOWN_CQ_FIELDS)
        return attr;
    /* The program's struct may be an older and shorter one. */
    memcpy(copy, attr,
           attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD
               ? sizeof(*copy)
               : offsetof(struct ibv_cq_init_attr_ex, parent_domain));
    copy->wc_flags |= IBV_WC_EX_WITH_QP_NUM;
    return copy;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    const struct device *device = registry_find(context, KEY_CONTEXT);
    struct ibv_cq_init_attr_ex copy = {0};
    struct ibv_cq_init_attr_ex *used = with_qp_number(attr, &copy);
    struct ibv_cq_ex *cq = device->real.create_cq_ex(context, used);

    if (!cq && used != attr)
        cq = device->real.create_cq_ex(context, used = attr);
    return cq ? adopt_extended_cq(cq, used->wc_flags) : NULL;
}

static bool watch_device(struct ibv_context *context)
{
    struct verbs_context *extended = verbs_get_ctx(context);
    bool makes_qps = verbs_get_ctx_op(context, create_qp_ex);
    bool makes_cqs = verbs_get_ctx_op(context, create_cq_ex);
    struct device *device = registry_need(context, KEY_CONTEXT, sizeof(*device));

    if (!device)
        return false;
    replace_post_send(context, device);
    replace_poll_cq(context, device);
    if (makes_qps)
        REPLACE(extended, &device->real, create_qp_ex, create_qp_ex);
    if (makes_cqs)
        REPLACE(extended, &device->real, create_cq_ex, create_cq_ex);
    return true;
}

struct ibv_context *adopt_device(struct ibv_context *context)
{
    if (!context)
        return NULL;
    if (enter())
        watch_device(context);
    region_leave();
    return context;
}

static struct completion_queue *watch_cq(struct ibv_cq *cq)
{
    struct completion_queue *state = registry_need(cq, KEY_CQ, sizeof(*state));

    if (!state || state->generation == region_generation)
        return state;
    struct block block = region_add(VERBS_BLOCK_POLLS, sizeof(struct verbs_polls));

    if (!block.memory)
        return NULL;
    state->polls = block.memory;
    state->polls_offset = block.offset;
    RELEASE(state->generation, region_generation);
    return state;
}

struct ibv_cq_ex *adopt_extended_cq(struct ibv_cq_ex *cq, uint64_t wc_flags)
{
    if (!cq)
        return NULL;
    struct completion_queue *state = enter() ? watch_cq(ibv_cq_ex_to_cq(cq)) : NULL;

    if (state) {
        state->hides_completions = !(wc_flags & IBV_WC_EX_WITH_QP_NUM) || !cq->read_qp_num;
        if (!state->hides_completions)
            replace_extended_polls(cq, state);
    }
    region_leave();
    return cq;
}

static struct block tracks_for(const struct ibv_qp *qp)
{
    bool is_shared = stock.named_count == VERBS_NAMED_PAIRS;

    if (is_shared && stock.shared_tracks.memory)
        return stock.shared_tracks;
    struct block block = region_add(VERBS_BLOCK_TRACKS, sizeof(struct verbs_tracks));
    struct verbs_tracks *tracks = block.memory;

    if (!tracks)
        return block;
    memcpy(tracks->device, qp->context->device->name, sizeof(tracks->device));
    tracks->qp_number = qp->qp_num;
    tracks->is_shared = is_shared;
    for (int i = 0; i < VERBS_TRACKS; i++) {
        tracks->tracks[i].min_ns = UINT64_MAX;
        tracks->tracks[i].threshold_ns = region_threshold_ns();
    }
    stock.named_count += !is_shared;
    return is_shared ? stock.shared_tracks = block : block;
}

static struct verbs_queue *take_queue(uint64_t count)
{
    struct spares *spares = &stock.queues[__builtin_ctzll(count)];
    size_t size = sizeof(struct verbs_queue) + count * sizeof(struct verbs_request);

    return spares->count ? spares->queues[--spares->count]
                         : region_add(VERBS_BLOCK_QUEUE, size).memory;
}

static void keep_queue(const struct send_queue *queue)
{
    struct spares *spares = &stock.queues[__builtin_ctzll(queue->mask + 1)];

    if (spares->count < MOST_SPARES)
        spares->queues[spares->count++] = queue->shared;
}

static void watch_send_queue(struct send_queue *queue, struct ibv_qp *qp,
                             const struct ibv_qp_init_attr *attr)
{
    const struct completion_queue *cq = watch_cq(qp->send_cq);
    uint64_t count = FEWEST_REQUESTS;

    if (!cq || cq->hides_completions)
        return;
    while (count < 2ULL * attr->cap.max_send_wr && count < VERBS_MOST_REQUESTS)
        count *= 2;
    struct block tracks = tracks_for(qp);
    struct verbs_queue *shared = take_queue(count);

    if (!tracks.memory || !shared || !registry_set(qp->context, qp->qp_num, queue))
        return;
    memset(shared->requests, 0, count * sizeof(struct verbs_request));
    shared->tracks = tracks.offset;
    shared->polls = cq->polls_offset;
    shared->tail = 0;
    *queue = (struct send_queue){.shared = shared,
                                 .tracks = tracks.memory,
                                 .polls = cq->polls,
                                 .mask = count - 1,
                                 .tracks_offset = tracks.offset,
                                 .signals_all = attr->sq_sig_all};
    RELEASE(queue->generation, region_generation);
}

static struct ibv_qp *adopt(struct ibv_qp *qp, const struct ibv_qp_init_attr *attr,
                            struct ibv_qp_ex *extended)
{
    struct pair *pair =
        enter() && watch_device(qp->context) ? registry_need(qp, KEY_QP, sizeof(*pair)) : NULL;

    /* One create call may make another, and then we have it already. */
    if (pair && !queue_is_timed(&pair->queue)) {
        ADD(region_journal()->pair_count, 1);
        if (qp->recv_cq)
            watch_cq(qp->recv_cq);
        if (qp->send_cq)
            watch_send_queue(&pair->queue, qp, attr);
    }
    if (pair && (pair->is_extended = extended))
        replace_extended_posts(extended, pair);
    region_leave();
    return qp;
}

struct ibv_qp *adopt_qp(struct ibv_qp *qp, const struct ibv_qp_init_attr *attr)
{
    return qp ? adopt(qp, attr, NULL) : NULL;
}

struct ibv_qp *adopt_extended_qp(struct ibv_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
    if (!qp)
        return NULL;
    const struct ibv_qp_init_attr plain = {.cap = attr->cap, .sq_sig_all = attr->sq_sig_all};
    struct ibv_qp_ex *(*extend)(struct ibv_qp *) =
        attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ? symbol_next("ibv_qp_to_qp_ex") : NULL;

    return adopt(qp, &plain, extend ? extend(qp) : NULL);
}

void note_modified_qp(struct ibv_qp *qp, bool is_reset)
{
    struct pair *pair = registry_find(qp, KEY_QP);

    /* mlx5 changes its table with the state. */
    if (pair && pair->is_extended)
        replace_extended_posts((struct ibv_qp_ex *)qp, pair);
    if (pair && is_reset && queue_is_timed(&pair->queue))
        queue_abandon(&pair->queue);
}

void forget_qp(struct ibv_qp *qp)
{
    struct pair *pair = registry_find(qp, KEY_QP);

    if (!pair)
        return;
    enter();
    if (queue_is_timed(&pair->queue)) {
        queue_abandon(&pair->queue);
        keep_queue(&pair->queue);
    }
    STORE(pair->queue.generation, 0);
    registry_set(qp->context, qp->qp_num, NULL);
    region_leave();
}

/* The next completion queue at this address takes the state over. */
void forget_cq(const struct ibv_cq *cq)
{
    struct completion_queue *state = registry_find(cq, KEY_CQ);

    if (!state)
        return;
    state->hides_completions = false;
    if (state->generation == region_generation)
        STORE(state->polls->is_armed, 0);
}

/* A program may arm a completion queue before a queue pair has shown it to us. */
void note_armed(struct ibv_cq *cq)
{
    struct completion_queue *state = registry_find(cq, KEY_CQ);

    if (!state) {
        state = enter() ? watch_cq(cq) : NULL;
        region_leave();
    }
    if (state && ACQUIRE(state->generation) == region_generation)
        STORE(state->polls->is_armed, 1);
}

void note_bypass(void)
{
    if (enter())
        STORE(region_journal()->is_bypassed, 1);
    region_leave();
}
