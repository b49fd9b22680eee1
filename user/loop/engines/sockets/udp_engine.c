/*
 * A datagram and its echo. Its first byte counts the requests, and marks a repeat. The initiator
 * repeats a request that gets no reply. The responder echoes a second copy without counting it, so
 * the two stay in step.
 */
#include <errno.h>

#include "base/clock.h"
#include "loop/engines/sockets/socket_end.h"

#define LONGEST_DATAGRAM_BYTES 65507
#define FIRST_PATIENCE_NS (200 * NS_PER_MS)
#define IS_REPEAT 0x80U
#define NUMBERS IS_REPEAT
#define POLLS_PER_LOOK 1024 /* at the clock */

struct udp_end {
    struct socket_end socket;
    uint64_t waiting_since_ns; /* 0 until the reply is first found to be late */
    uint64_t patience_ns;
    uint64_t polls;
    uint64_t repeats; /* of the latest request */
    uint64_t lost;    /* since take_trouble */
    unsigned number;  /* of the latest request */
};

static int open_end(struct engine *engine, const struct engine_options *options)
{
    int error = socket_end_open(engine, options, SOCK_DGRAM, sizeof(struct udp_end));

    if (error)
        return error;
    ((struct udp_end *)engine->state)->patience_ns = FIRST_PATIENCE_NS;
    engine->info.message_limit = LONGEST_DATAGRAM_BYTES;
    if (options->settings->first_bytes > LONGEST_DATAGRAM_BYTES)
        return failure_set(&engine->failure, -EMSGSIZE,
                           "a datagram holds at most %d bytes; lower -s, or use --transport tcp",
                           LONGEST_DATAGRAM_BYTES);
    return 0;
}

static int connect_end(struct engine *engine, const struct engine_address *peer)
{
    const struct socket_end *end = engine->state;
    int error = socket_end_meet(engine, peer) ?: socket_end_prepare(engine);

    if (!error && connect(end->fd, (const struct sockaddr *)&end->peer, sizeof(end->peer)))
        return socket_end_fail(engine, "connect");
    return error;
}

static int begin(struct engine *engine, uint64_t message_bytes, UNUSED uint64_t *exact_count)
{
    struct udp_end *end = engine->state;

    end->socket.message_bytes = MIN(message_bytes, end->socket.buffer_bytes);
    return 0;
}

static int send_buffer(struct engine *engine)
{
    const struct udp_end *end = engine->state;

    /* A full queue loses the datagram, as the network may. */
    if (send(end->socket.fd, end->socket.buffer, end->socket.message_bytes, 0) < 0 &&
        errno != ENOBUFS && errno != EAGAIN && errno != EINTR)
        return socket_end_fail(engine, "send");
    return 0;
}

static int post(struct engine *engine)
{
    struct udp_end *end = engine->state;

    if (end->socket.role == ROLE_INITIATOR)
        end->socket.buffer[0] = end->number = (end->number + 1) % NUMBERS;
    end->waiting_since_ns = end->polls = end->repeats = 0;
    return send_buffer(engine);
}

static int repeat_if_overdue(struct engine *engine)
{
    struct udp_end *end = engine->state;

    if (end->socket.polls && ++end->polls % POLLS_PER_LOOK)
        return 0;
    uint64_t now_ns = clock_now_ns();

    end->waiting_since_ns = end->waiting_since_ns ?: now_ns;
    if (now_ns - end->waiting_since_ns < end->patience_ns)
        return 0;
    end->waiting_since_ns = now_ns;
    end->repeats++;
    end->socket.buffer[0] = end->number | IS_REPEAT;
    return send_buffer(engine);
}

static int poll_for_reply(struct engine *engine, bool has_come)
{
    struct udp_end *end = engine->state;

    if (!has_come || end->socket.buffer[0] % NUMBERS != end->number)
        return repeat_if_overdue(engine);
    /* An answer to the first copy shows that the path or the peer was only slow. */
    if (end->socket.buffer[0] & IS_REPEAT)
        end->lost += end->repeats;
    else if (end->repeats && end->patience_ns < end->socket.timeout_ns / 8)
        end->patience_ns *= 2;
    return 1;
}

static int poll_end(struct engine *engine)
{
    struct udp_end *end = engine->state;
    long got = socket_end_receive(engine, end->socket.message_bytes);
    unsigned number = end->socket.buffer[0] % NUMBERS;

    if (got < 0)
        return (int)got;
    if (end->socket.role == ROLE_INITIATOR)
        return poll_for_reply(engine, got);
    if (!got || number != (end->number + 1) % NUMBERS)
        return got && number == end->number ? send_buffer(engine) : 0;
    end->number = number;
    return 1;
}

static struct engine_trouble take_trouble(struct engine *engine)
{
    struct udp_end *end = engine->state;
    const struct engine_trouble trouble = {end->lost, COUNTER_LOST_DATAGRAM};

    end->lost = 0;
    return trouble;
}

static const struct engine_ops ops = {
    .open = open_end,
    .connect = connect_end,
    .begin = begin,
    .post = post,
    .poll = poll_end,
    .take_trouble = take_trouble,
    .close = socket_end_close,
};

const struct engine_type engine_udp = {
    .name = "udp",
    .doc = "a datagram and its echo",
    .flags = ENGINE_HAS_SIZES,
    .ops = &ops,
    .options = &socket_option_set,
    .choose_load = socket_end_choose_load,
};
