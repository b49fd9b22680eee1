#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "peer/channel.h"
#include "peer/peer_events.h"
#include "peer/request_order.h"
#include "unit.h"

static const struct message open_message = {
    .type = MESSAGE_OPEN,
    .open = {0, OPERATION_SEND, 2, 4096, NS_PER_SECOND, 4, 0, {3, "qpn"}},
};

START_TEST(a_message_that_is_cut_or_padded_is_refused)
{
    uint8_t body[MESSAGE_MAX_BYTES] = {0};
    size_t size = message_encode(&open_message, body);
    struct message decoded;

    for (size_t length = 0; length < size + 16; length++)
        ck_assert_int_eq(message_decode(MESSAGE_OPEN, body, length, &decoded),
                         length == size ? 0 : -EPROTO);
}
END_TEST

static void connect_pair(struct channel *client, struct channel *server)
{
    const struct tls_key key = {{1}};
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    *client = (struct channel){.fd = fds[0]};
    *server = (struct channel){.fd = fds[1]};
    ck_assert_int_eq(tls_open_client(client->fd, &key, &client->tls), 0);
    ck_assert_int_eq(tls_open_server(server->fd, &key, &server->tls), 0);
    ck_assert_int_eq(tls_handshake(client->tls, 0), -ETIMEDOUT);
    ck_assert_int_eq(tls_handshake(server->tls, 0), -ETIMEDOUT);
    ck_assert_int_eq(tls_handshake(client->tls, 0), 0);
    ck_assert_int_eq(tls_handshake(server->tls, 0), 0);
    ck_assert(tls_is_trusted(client->tls) && tls_is_trusted(server->tls));
}

START_TEST(a_message_may_arrive_a_byte_at_a_time)
{
    uint8_t frame[2 * MESSAGE_MAX_BYTES];
    struct message received;
    struct channel sender;
    struct channel receiver;

    connect_pair(&sender, &receiver);
    ck_assert_int_eq(channel_send(&sender, &open_message, 0), 0);
    ssize_t size = read(receiver.fd, frame, sizeof(frame));

    for (ssize_t i = 0; i < size; i++) {
        ck_assert_int_eq(channel_receive(&receiver, &received), -EAGAIN);
        ck_assert_int_eq(write(sender.fd, frame + i, 1), 1);
    }
    ck_assert_int_eq(channel_receive(&receiver, &received), 0);
    ck_assert_uint_eq(received.open.last_bytes, 4096);
    ck_assert_mem_eq(&received.open.address, &open_message.open.address,
                     sizeof(struct engine_address));
    channel_close(&sender);
    ck_assert_int_eq(channel_receive(&receiver, &received), -ECONNRESET);
    channel_close(&receiver);
}
END_TEST

static bool admits(struct request_order order, enum message_type type, uint64_t message_bytes)
{
    return request_order_admit(&order, &(struct message){type, .message_bytes = message_bytes});
}

START_TEST(requests_come_in_the_engines_order_and_one_at_a_time)
{
    struct request_order order = {0};

    for (int type = MESSAGE_CONNECT; type < MESSAGE_TYPE_COUNT; type++)
        ck_assert_int_eq(admits(order, type, 2), type == MESSAGE_ORDER);
    ck_assert(request_order_admit(&order, &open_message));
    ck_assert(!admits(order, MESSAGE_ORDER, 2));
    for (int next = MESSAGE_CONNECT; next <= MESSAGE_FINISH; next++) {
        ck_assert(!admits(order, next, 2) && admits(order, MESSAGE_PING, 0));
        order.replies_owed = 0;
        ck_assert(!admits(order, MESSAGE_OPEN, 2) && !admits(order, MESSAGE_REPLY, 2));
        ck_assert_int_eq(admits(order, MESSAGE_RUN, 2), next == MESSAGE_RUN || next == MESSAGE_END);
        ck_assert(!admits(order, MESSAGE_BEGIN, 1) && !admits(order, MESSAGE_BEGIN, 4097));
        ck_assert(request_order_admit(&order, &(struct message){next, .message_bytes = 4096}));
    }
}
END_TEST

static int count_event(void *context, const struct event *event UNUSED)
{
    ++*(unsigned *)context;
    return 0;
}

START_TEST(a_server_may_speak_of_itself_only)
{
    static const struct event refused[] = {
        {EVENT_GAP, PARTICIPANT_LOCAL, .gap = {1, 2, 0}},
        {EVENT_GAP, PARTICIPANT_PEER, .gap = {2, 1, 0}},
        {EVENT_SPAN, PARTICIPANT_PEER, .span = {.end_ns = UINT64_MAX}},
        {EVENT_ITERATION, PARTICIPANT_PEER, .iteration = {.series = 1}},
        {EVENT_ITERATION, PARTICIPANT_PEER, .iteration = {.middle_ns = 3, .end_ns = 2}},
        {EVENT_SYNC, PARTICIPANT_PEER, .sync = {.series = 1}},
        {EVENT_FACT, PARTICIPANT_PEER, .fact = {NULL, "value"}},
        {.type = EVENT_SERIES, .participant = PARTICIPANT_PEER},
        {.type = EVENT_LATENCY, .participant = PARTICIPANT_PEER},
        {.type = EVENT_CLOCK_OFFSET, .participant = PARTICIPANT_PEER},
        {.type = EVENT_ROW, .participant = PARTICIPANT_PEER},
    };
    unsigned passed = 0;
    struct peer_events events = {&(struct feed){.sink = {count_event, &passed}}, .series_count = 1};
    const struct feed checked = peer_events_feed(&events);

    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        ck_assert_int_eq(sink_send(&checked.sink, &refused[i]), -EBADMSG);
    ck_assert_uint_eq(passed, 0);
    for (int i = 0; i < 5000; i++)
        sink_send(&checked.sink, &(struct event){EVENT_NOTE, PARTICIPANT_PEER, .note = "again"});
    ck_assert(passed > 100 && passed < 5000);
}
END_TEST

UNIT_SUITE(peer_protocol, a_message_that_is_cut_or_padded_is_refused,
           a_message_may_arrive_a_byte_at_a_time,
           requests_come_in_the_engines_order_and_one_at_a_time, a_server_may_speak_of_itself_only)
