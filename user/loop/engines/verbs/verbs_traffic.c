#include "loop/engines/verbs/verbs_traffic.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/format.h"

/* Writes and sends ask for a completion only to free their places in the send queue. */
#define SIGNAL_PERIOD 16
#define POLLS_PER_LOOK 256
#define FLOOD_DEPTH (VERBS_SEND_DEPTH / 2)
#define FLOOD_NAP_NS (50 * NS_PER_US)
/* A port that goes down can flush its requests before its state says so. */
#define PORT_STATE_LAG_NS NS_PER_SECOND

static const char *likely_cause(enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
        return "the peer acknowledges nothing; check that the network loses no packets, that the "
               "peer still runs, and that the two GIDs (-x) and MTUs (-m) suit the network";
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
        return "the peer refused the operation or its size; give both ends the same";
    case IBV_WC_LOC_LEN_ERR:
    case IBV_WC_LOC_QP_OP_ERR: /* Soft-RoCE's word for it */
        return "the peer's message is larger than this end's; give both the same -s";
    case IBV_WC_WR_FLUSH_ERR: /* also all that Soft-RoCE says when this host drops a packet */
        return "the queue pair broke, and the device gives no reason; check that this host loses "
               "no packets ('tc -s qdisc', its firewall), and what the other end printed";
    default:
        return "'dmesg' on both hosts may say more";
    }
}

/* A failed request flushes the receives too, and only its own completion says why. */
static enum ibv_wc_status first_failure(const struct verbs_endpoint *endpoint,
                                        enum ibv_wc_status status)
{
    struct ibv_wc completion;

    while (status == IBV_WC_WR_FLUSH_ERR && ibv_poll_cq(endpoint->send_cq, 1, &completion) > 0) {
        if (completion.status != IBV_WC_SUCCESS)
            status = completion.status;
    }
    return status;
}

static __attribute__((cold)) int fail_completion(struct verbs_traffic *traffic, int polled,
                                                 const struct ibv_wc *completion)
{
    struct verbs_endpoint *endpoint = traffic->endpoint;
    enum ibv_wc_status status = polled < 0 ? IBV_WC_GENERAL_ERR : completion->status;
    uint64_t patience_ns = status == IBV_WC_WR_FLUSH_ERR ? PORT_STATE_LAG_NS : 0;
    uint64_t deadline_ns = clock_now_ns() + patience_ns;
    int error = 0;

    while (!(error = verbs_endpoint_check_port(endpoint)) && clock_now_ns() < deadline_ns)
        clock_sleep_ns(10 * NS_PER_MS);
    if (error)
        return error;
    status = first_failure(endpoint, status);
    return failure_set(
        &endpoint->engine->failure, -EIO, "a %s on %s:%d failed with '%s': %s",
        endpoint->operation == OPERATION_ATOMIC ? "request" : operation_names[endpoint->operation],
        endpoint->port.device, endpoint->port.number, ibv_wc_status_str(status),
        likely_cause(status));
}

/* Returns 1 with a good completion, 0 without one. */
static inline int take_completion(struct verbs_traffic *traffic, struct ibv_cq *cq,
                                  struct ibv_wc *completion)
{
    struct verbs_endpoint *endpoint = traffic->endpoint;
    int polled = unlikely(endpoint->clock.cq) && cq == endpoint->arrival_cq
                     ? verbs_clock_poll(&endpoint->clock, endpoint->ah, completion)
                     : ibv_poll_cq(cq, 1, completion);

    if (unlikely(polled < 0 || (polled && completion->status != IBV_WC_SUCCESS)))
        return fail_completion(traffic, polled, completion);
    return polled;
}

static inline int retire_sends(struct verbs_traffic *traffic)
{
    struct ibv_wc completion;
    int taken = take_completion(traffic, traffic->endpoint->send_cq, &completion);

    /* EFA completes every request, in any order. */
    if (taken > 0)
        traffic->retired = traffic->signal_mask ? completion.wr_id : traffic->retired + 1;
    return taken;
}

static void aim_request(struct verbs_traffic *traffic, const struct verbs_address *peer)
{
    const struct verbs_endpoint *endpoint = traffic->endpoint;
    struct ibv_send_wr *request = &traffic->request;

    if (endpoint->operation == OPERATION_SEND) {
        request->opcode = IBV_WR_SEND;
        request->wr.ud.ah = endpoint->ah;
        request->wr.ud.remote_qpn = endpoint->peer_qpn;
        request->wr.ud.remote_qkey = endpoint->peer_qkey;
    } else if (endpoint->operation == OPERATION_ATOMIC) {
        bool adds = verbs_parameter(&endpoint->settings, VERBS_ATOMIC_TYPE) == ATOMIC_FETCH_AND_ADD;

        /* Swapping 0 for 0 always matches, so that every swap stores. */
        request->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
        request->wr.atomic.compare_add = adds;
        request->wr.atomic.remote_addr = peer->buffer;
        request->wr.atomic.rkey = peer->rkey;
    } else {
        request->opcode =
            endpoint->operation == OPERATION_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
        request->wr.rdma.remote_addr = peer->buffer;
        request->wr.rdma.rkey = peer->rkey;
    }
}

int verbs_traffic_begin(struct verbs_traffic *traffic, const struct verbs_address *peer,
                        uint64_t message_bytes)
{
    const struct verbs_endpoint *endpoint = traffic->endpoint;
    bool one_sided = verbs_is_one_sided(endpoint->operation);
    const struct verbs_buffer *local = one_sided ? &endpoint->target : &endpoint->source;

    if (!message_bytes || message_bytes > endpoint->message_limit)
        return failure_set(&endpoint->engine->failure, -EMSGSIZE,
                           "a message of %s was asked for, but this run's have 1 B to %s",
                           format_bytes(message_bytes).text,
                           format_bytes(endpoint->message_limit).text);
    /* At the same size the last byte still holds its count, which therefore goes on. */
    if (endpoint->is_passive || traffic->piece.length == message_bytes)
        return 0;
    traffic->piece = (struct ibv_sge){(uintptr_t)local->bytes, message_bytes, local->mr->lkey};
    traffic->request = (struct ibv_send_wr){
        .sg_list = &traffic->piece,
        .num_sge = 1,
        .send_flags = message_bytes <= endpoint->inline_bytes ? IBV_SEND_INLINE : 0,
    };
    aim_request(traffic, peer);
    traffic->signal_mask =
        one_sided || endpoint->port.fabric == RDMA_FABRIC_EFA ? 0 : SIGNAL_PERIOD - 1;
    traffic->arrival_bytes = message_bytes + verbs_header_bytes(endpoint);
    traffic->sent = traffic->arrived = 0;
    if (endpoint->operation == OPERATION_WRITE) {
        traffic->outgoing_mark = &endpoint->source.bytes[message_bytes - 1];
        traffic->incoming_mark = &endpoint->target.bytes[message_bytes - 1];
    }
    return 0;
}

static __attribute__((cold)) int fail_post(struct verbs_traffic *traffic, int error)
{
    int taken = 0;

    /* A queue pair in error refuses requests, and a completion says why. */
    while ((taken = retire_sends(traffic)) > 0)
        continue;
    return taken ? taken : verbs_endpoint_fail(traffic->endpoint, -abs(error), "post a request");
}

int verbs_traffic_post(struct verbs_traffic *traffic)
{
    struct ibv_send_wr *request = &traffic->request;
    struct ibv_send_wr *refused = NULL;

    traffic->sent++;
    if (traffic->outgoing_mark)
        *traffic->outgoing_mark = (uint8_t)traffic->sent;
    request->wr_id = ++traffic->posted;
    request->send_flags = (request->send_flags & IBV_SEND_INLINE) |
                          (traffic->posted & traffic->signal_mask ? 0 : IBV_SEND_SIGNALED);
    int error = ibv_post_send(traffic->endpoint->qp, request, &refused);
    return unlikely(error) ? fail_post(traffic, error) : 0;
}

int verbs_traffic_shadow(struct verbs_traffic *traffic)
{
    if (traffic->receives_owed) {
        int error = verbs_endpoint_post_receives(traffic->endpoint, traffic->receives_owed);

        traffic->receives_owed = 0;
        if (unlikely(error))
            return fail_post(traffic, error);
    }
    if (traffic->posted - traffic->retired <= SIGNAL_PERIOD)
        return 0;
    int taken = retire_sends(traffic);
    return MIN(taken, 0);
}

/* Looks for what the fast path does not: a failed request, and the owner's reasons to give up. */
static __attribute__((noinline)) int look_around(struct verbs_traffic *traffic)
{
    int taken = verbs_is_one_sided(traffic->endpoint->operation) ? 0 : retire_sends(traffic);

    if (taken < 0 || !traffic->on_silence)
        return MIN(taken, 0);
    uint64_t now_ns = clock_now_ns();
    if (!traffic->watch_ns)
        traffic->watch_ns = now_ns + VERBS_WATCH_PERIOD_NS;
    if (now_ns < traffic->watch_ns)
        return 0;
    traffic->watch_ns = 0;
    return traffic->on_silence(traffic->context);
}

static inline int take_receive(struct verbs_traffic *traffic)
{
    struct verbs_endpoint *endpoint = traffic->endpoint;
    struct ibv_wc completion;
    int taken = 0;

    while ((taken = take_completion(traffic, endpoint->receive_cq, &completion)) > 0) {
        traffic->receives_owed++;
        /* Anybody can send a datagram. */
        if (unlikely(endpoint->ah && completion.src_qp != endpoint->peer_qpn))
            continue;
        if (likely(completion.byte_len == traffic->arrival_bytes))
            return 1;
        return failure_set(&endpoint->engine->failure, -EMSGSIZE,
                           "the peer sends %u bytes and this end %u; give both the same -s",
                           completion.byte_len - (traffic->arrival_bytes - traffic->piece.length),
                           traffic->piece.length);
    }
    return taken;
}

static inline int take_arrival(struct verbs_traffic *traffic)
{
    if (traffic->incoming_mark)
        return *traffic->incoming_mark == (uint8_t)(traffic->arrived + 1);
    return traffic->endpoint->receive_cq ? take_receive(traffic) : retire_sends(traffic);
}

/* The queue is armed again before the next post, so that every reply raises an event. */
static int sleep_for_event(struct verbs_endpoint *endpoint)
{
    struct pollfd channel = {.fd = endpoint->channel->fd, .events = POLLIN};
    struct ibv_cq *cq = NULL;
    void *context = NULL;

    if (poll(&channel, 1, ENGINE_MAX_SLEEP_MS) <= 0)
        return 0;
    if (ibv_get_cq_event(endpoint->channel, &cq, &context))
        return verbs_endpoint_fail(endpoint, -errno, "read a completion event");
    endpoint->events_taken++;
    int error = -ibv_req_notify_cq(cq, 0);
    return error ? verbs_endpoint_fail(endpoint, error, "ask for a completion event") : 0;
}

int verbs_traffic_poll(struct verbs_traffic *traffic)
{
    struct verbs_endpoint *endpoint = traffic->endpoint;

    /* Acknowledgements can lag behind replies; the next post needs a place in the queue. */
    if (unlikely(traffic->posted - traffic->retired >= VERBS_SEND_DEPTH))
        return look_around(traffic);
    int result = endpoint->channel ? sleep_for_event(endpoint) : 0;
    if (likely(!result))
        result = take_arrival(traffic);
    if (result) {
        traffic->arrived += result > 0;
        traffic->empty_polls = 0;
        traffic->watch_ns = 0;
        return result;
    }
    return unlikely(++traffic->empty_polls % POLLS_PER_LOOK == 0 || endpoint->channel)
               ? look_around(traffic)
               : 0;
}

int verbs_traffic_flood(struct verbs_traffic *traffic, uint64_t *delivered_bytes)
{
    traffic->signal_mask = 0;
    int taken = retire_sends(traffic);

    *delivered_bytes = traffic->retired * traffic->piece.length;
    if (taken < 0)
        return taken;
    if (traffic->posted - traffic->retired < FLOOD_DEPTH)
        return verbs_traffic_post(traffic);
    clock_sleep_ns(FLOOD_NAP_NS);
    return 0;
}

int verbs_traffic_post_and_wait(struct verbs_traffic *traffic, uint64_t deadline_ns)
{
    uint64_t signal_mask = traffic->signal_mask;

    traffic->signal_mask = 0;
    int result = verbs_traffic_post(traffic);
    traffic->signal_mask = signal_mask;
    while (result >= 0 && traffic->retired != traffic->posted) {
        if (clock_now_ns() > deadline_ns)
            return -ETIMEDOUT;
        result = retire_sends(traffic);
        if (!result)
            clock_sleep_ns(100 * NS_PER_US);
    }
    return result < 0 ? result : verbs_traffic_shadow(traffic);
}
