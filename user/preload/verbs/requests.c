#include "preload/verbs/requests.h"

#include "preload/verbs/tracks.h"

#define SPIN_NS 2000

static struct verbs_request *request_at(const struct send_queue *queue, uint64_t position)
{
    return &queue->shared->requests[position & queue->mask];
}

static bool is_pending(const struct send_queue *queue, uint64_t position)
{
    return ACQUIRE(request_at(queue, position)->ticket) == position + 1;
}

/* One thread succeeds, and gets a copy. */
static inline bool claim(struct send_queue *queue, uint64_t position, struct verbs_request *copy)
{
    struct verbs_request *request = request_at(queue, position);

    if (!is_pending(queue, position))
        return false;
    *copy = *request;
    return SWAP_IF(request->ticket, position + 1, (position + 1) | VERBS_TICKET_DONE);
}

static bool is_signalled(const struct verbs_request *request)
{
    return request->track < VERBS_TRACK_UNSIGNALLED;
}

static uint64_t oldest(const struct send_queue *queue, uint64_t head)
{
    uint64_t tail = LOAD(queue->shared->tail);

    return head - tail <= queue->mask ? tail : head > queue->mask ? head - queue->mask - 1 : 0;
}

/* Once a completion may belong to a request that we do not have, every later pair may be wrong. */
static void give_up(struct send_queue *queue, uint64_t untimed)
{
    uint64_t head = LOAD(queue->head);
    struct verbs_request request;

    STORE(queue->generation, 0);
    for (uint64_t position = oldest(queue, head); position < head; position++)
        untimed += claim(queue, position, &request);
    region_count_untimed(untimed);
}

/* Some devices let a program post without ever asking for a completion. */
static void evict(struct send_queue *queue, uint64_t position)
{
    struct verbs_request request;

    if (!claim(queue, position, &request))
        return;
    if (is_signalled(&request))
        give_up(queue, 1);
    else
        region_count_untimed(1);
}

void queue_add(struct send_queue *queue, struct batch *batch, uint64_t wr_id,
               enum verbs_operation operation, unsigned send_flags)
{
    /* A chain that the device will refuse must not push out those that it has. */
    if (UNLIKELY(batch->count++ != batch->listed || batch->listed > queue->mask / 2 ||
                 !queue_is_timed(queue)))
        return;
    uint64_t position = ADD(queue->head, 1);
    struct verbs_request *request = request_at(queue, position);
    bool signals = queue->signals_all || send_flags & IBV_SEND_SIGNALED;

    if (UNLIKELY(position > queue->mask && is_pending(queue, position - queue->mask - 1)))
        evict(queue, position - queue->mask - 1);
    batch->first = batch->listed ? batch->first : position;
    batch->end = position + 1;
    request->wr_id = wr_id;
    request->start_ns = batch->start_ns + batch->listed++; /* whylat knows it by its start */
    request->posted_ns = 0;
    request->tid = batch->tid;
    request->track = operation + (signals ? 0 : VERBS_TRACK_UNSIGNALLED);
    RELEASE(request->ticket, position + 1);
    if (operation > VERBS_WRITE)
        return;
    STORE(queue->turn.posts, LOAD(queue->turn.posts) + 1);
    STORE(queue->turn.start_ns, batch->start_ns - 1); /* and this must be a start of its own */
    STORE(queue->turn.tid, batch->tid);
}

/* Positions are given back, because a program may retry on a full queue without end. */
static void take_back(struct send_queue *queue, const struct batch *batch, uint32_t count)
{
    for (uint64_t position = batch->end; count && position-- > batch->first;) {
        struct verbs_request *request = request_at(queue, position);

        if (request->tid != batch->tid)
            continue;
        if (!SWAP_IF(request->ticket, position + 1, 0))
            break;
        if (!SWAP_IF(queue->head, position + 1, position))
            RELEASE(request->ticket, (position + 1) | VERBS_TICKET_DONE);
        count--;
    }
    STORE(queue->turn.tid, 0);
    if (count)
        give_up(queue, 0);
}

void queue_end_batch(struct send_queue *queue, const struct batch *batch, uint32_t accepted)
{
    uint64_t posted_ns = now_ns();

    if (UNLIKELY(accepted < batch->listed))
        take_back(queue, batch, batch->listed - accepted);
    for (uint64_t position = batch->first; position < batch->end; position++) {
        struct verbs_request *request = request_at(queue, position);

        if (is_pending(queue, position) && request->tid == batch->tid)
            STORE(request->posted_ns, posted_ns);
    }
    STORE(queue->turn.posted_ns, posted_ns);
    if (!UNLIKELY(accepted > batch->listed || !queue_is_timed(queue)))
        return;
    if (batch->listed)
        give_up(queue, accepted > batch->listed ? accepted - batch->listed : 0);
    else
        region_count_untimed(accepted);
}

static uint8_t track_of(const struct verbs_request *request)
{
    return (uint8_t)(request->track < VERBS_TRACKS ? request->track : VERBS_OTHER);
}

static uint64_t duration_of(const struct verbs_request *request, const struct poll *poll)
{
    return poll->end_ns > request->start_ns ? poll->end_ns - request->start_ns : 0;
}

static struct verbs_record record_of(const struct send_queue *queue, const struct poll *poll,
                                     const struct verbs_request *request,
                                     const struct verbs_request *signalled)
{
    uint32_t tid = own_tid();

    return (struct verbs_record){
        .start_ns = request->start_ns,
        .posted_ns = request->posted_ns,
        .asked_ns = signalled->start_ns,
        .launched_ns = signalled->posted_ns,
        .empty_ns = poll->empty_ns,
        .end_ns = request->start_ns + duration_of(request, poll),
        .tracks = queue->tracks_offset,
        .tid = tid,
        .track = track_of(request),
        .flags =
            (poll->is_armed ? VERBS_ARMED : 0) |
            (request->tid != tid || signalled->tid != tid ? VERBS_OTHER_THREAD : 0) |
            (poll->empty_ns - poll->earlier_ns < SPIN_NS && poll->earlier_ns > request->start_ns
                 ? VERBS_SPINNING
                 : 0),
    };
}

static __attribute__((noinline)) void
report(const struct send_queue *queue, const struct poll *poll, const struct verbs_request *request,
       const struct verbs_request *signalled, enum ibv_wc_status status, uint64_t index)
{
    struct verbs_record record = record_of(queue, poll, request, signalled);

    record.status = status;
    record.index = index;
    if (status == IBV_WC_SUCCESS)
        track_report(&queue->tracks->tracks[record.track], &record);
    else
        track_abandon(&queue->tracks->tracks[record.track], &record);
}

static inline __attribute__((always_inline)) void
finish(const struct send_queue *queue, const struct poll *poll, const struct verbs_request *request,
       const struct verbs_request *signalled, enum ibv_wc_status status)
{
    struct whylat_track *track = &queue->tracks->tracks[track_of(request)];
    uint64_t index = 0;

    if (UNLIKELY(status != IBV_WC_SUCCESS ||
                 track_add(track, request->start_ns, duration_of(request, poll), &index)))
        report(queue, poll, request, signalled, status, index);
}

static enum verbs_operation operation_of(enum ibv_wc_opcode opcode)
{
    switch (opcode) {
    case IBV_WC_SEND:
        return VERBS_SEND;
    case IBV_WC_RDMA_WRITE:
        return VERBS_WRITE;
    case IBV_WC_RDMA_READ:
        return VERBS_READ;
    case IBV_WC_COMP_SWAP:
    case IBV_WC_FETCH_ADD:
        return VERBS_ATOMIC;
    default:
        return VERBS_OTHER;
    }
}

/* Claims the oldest request with this id and one of these tracks. Returns `head` if none has. */
static inline uint64_t claim_match(struct send_queue *queue, uint64_t position, uint64_t head,
                                   uint64_t wr_id, unsigned tracks, struct verbs_request *copy)
{
    for (; position < head; position++) {
        const struct verbs_request *request = request_at(queue, position);

        if (is_pending(queue, position) && request->wr_id == wr_id &&
            tracks >> request->track % 32 & 1 && claim(queue, position, copy))
            break;
    }
    return position;
}

/* Between two threads that post at once, our order need not be the device's. */
static bool came_before(const struct verbs_request *request, const struct verbs_request *later)
{
    uint64_t posted_ns = LOAD(request->posted_ns);

    return request->tid == later->tid || (posted_ns && posted_ns <= later->start_ns);
}

static bool is_done(const struct send_queue *queue, uint64_t position)
{
    uint64_t ticket = LOAD(request_at(queue, position)->ticket);

    return ticket == ((position + 1) | VERBS_TICKET_DONE);
}

void queue_complete(struct send_queue *queue, const struct poll *poll, uint64_t wr_id,
                    enum ibv_wc_status status, enum ibv_wc_opcode opcode)
{
    uint64_t head = LOAD(queue->head);
    uint64_t tail = oldest(queue, head);
    unsigned tracks = status ? (1U << VERBS_OPERATIONS) - 1 : 1U << operation_of(opcode);
    struct verbs_request matched;
    struct verbs_request earlier;
    uint64_t found = claim_match(queue, tail, head, wr_id, tracks, &matched);

    /* Another thread has taken ours for its own, which has the same id and was posted since. */
    while (UNLIKELY(found == head) && LOAD(queue->head) > head) {
        head = LOAD(queue->head);
        found = claim_match(queue, tail, head, wr_id, tracks, &matched);
    }
    /* An unsignalled request that fails has a completion too. */
    if (UNLIKELY(found == head && status))
        found = claim_match(queue, tail, head, wr_id, ~0U, &matched);
    if (UNLIKELY(found == head))
        return;
    for (uint64_t position = tail; position < found; position++) {
        const struct verbs_request *request = request_at(queue, position);

        if (is_pending(queue, position) && !is_signalled(request) &&
            came_before(request, &matched) && claim(queue, position, &earlier))
            finish(queue, poll, &earlier, &matched, status);
    }
    finish(queue, poll, &matched, &matched, status);
    while (tail < head && is_done(queue, tail))
        tail++;
    STORE(queue->shared->tail, tail);
}

void queue_receive(struct send_queue *queue, const struct poll *poll)
{
    const struct verbs_request request = {.start_ns = LOAD(queue->turn.start_ns),
                                          .posted_ns = LOAD(queue->turn.posted_ns),
                                          .tid = LOAD(queue->turn.tid),
                                          .track = VERBS_TRACK_REPLY};

    if (LOAD(queue->turn.posts) == 1 && request.tid == own_tid())
        finish(queue, poll, &request, &request, IBV_WC_SUCCESS);
    STORE(queue->turn.posts, 0);
}

void queue_abandon(struct send_queue *queue)
{
    uint64_t head = LOAD(queue->head);
    uint64_t empty_ns = LOAD(queue->polls->empty_ns);
    struct verbs_request request;

    for (uint64_t position = oldest(queue, head); position < head; position++) {
        if (!claim(queue, position, &request))
            continue;
        /* It was under way for as long as the program looked for it. */
        const struct poll last = {empty_ns, .end_ns = is_signalled(&request) ? empty_ns : 0};
        struct verbs_record record = record_of(queue, &last, &request, &request);

        record.tid = request.tid;
        record.flags = 0;
        track_abandon(&queue->tracks->tracks[record.track], &record);
    }
    STORE(queue->shared->tail, head);
    STORE(queue->turn.posts, 0);
}
