/* What a client sends to `serve`, read as the server reads it; whatever passes must be in range. */
#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cpu_mask.h"
#include "loop/engine_table.h"
#include "peer/channel.h"
#include "peer/request_order.h"

#define MAX_INPUT_BYTES (16 << 10) /* fits one TLS record */
#define HEADER_BYTES 8

/* A handshake is slow, so all inputs share one. */
static struct channel client;
static struct channel server;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_open(const struct open_request *open)
{
    assert(!(engine_by_number(open->transport)->flags & ENGINE_ALONE));
    assert(open->operation < OPERATION_COUNT && open->timeout_ns <= MESSAGE_MAX_WAIT_NS);
    assert(0 < open->first_bytes && open->first_bytes <= open->last_bytes);
    assert(open->last_bytes <= RUN_MESSAGE_LIMIT && open->cpu_plus_one <= CPU_MASK_LIMIT);
    assert(open->address.length <= ENGINE_ADDRESS_BYTES);
}

static void check_encodes_again(const struct message *message)
{
    uint8_t body[MESSAGE_MAX_BYTES];
    struct message again;
    int error = message_decode(message->type, body, message_encode(message, body), &again);

    assert(!error && again.type == message->type);
}

static void connect_once(void)
{
    int fds[2];
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds);

    assert(!error);
    client.fd = fds[0];
    server.fd = fds[1];
    error = tls_open_client(client.fd, NULL, &client.tls)
                ?: tls_open_server(server.fd, &(struct tls_key){{1}}, &server.tls);
    assert(!error);
    tls_handshake(client.tls, 0);
    tls_handshake(server.tls, 0);
    error = tls_handshake(client.tls, 0) ?: tls_handshake(server.tls, 0);
    assert(!error && !tls_is_trusted(server.tls));
}

/* Sends what claims to be one message, as a record of its own. Returns its size. */
static size_t send_next(const uint8_t *data, size_t size)
{
    uint32_t body_bytes = 0;

    if (size >= HEADER_BYTES)
        memcpy(&body_bytes, data + HEADER_BYTES - sizeof(body_bytes), sizeof(body_bytes));
    size = MIN(size, HEADER_BYTES + (size_t)be32toh(body_bytes));
    int error = tls_send(client.tls, data, size, 0);

    assert(!error);
    return size;
}

static void read_requests(const uint8_t *data, size_t size)
{
    struct request_order order = {0};
    struct message request;
    unsigned opens = 0;

    for (size_t sent = 0; sent < size;) {
        sent += send_next(data + sent, size - sent);
        if (channel_receive(&server, &request))
            break;
        check_encodes_again(&request);
        if (!request_order_admit(&order, &request))
            continue;
        opens += request.type == MESSAGE_OPEN;
        assert(opens == 1);
        if (request.type == MESSAGE_OPEN)
            check_open(&request.open);
        if (request.type == MESSAGE_BEGIN)
            assert(request.message_bytes <= order.last_bytes);
        order.replies_owed = 0;
    }
    while (tls_receive(server.tls, &request, sizeof(request)) > 0)
        continue;
    server.received.count = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char heard[CHANNEL_GREETING_BYTES + 1];
    enum greeting greeting = GREETING_FOREIGN;
    size_t greeting_bytes = MIN(size, CHANNEL_GREETING_BYTES);

    if (size > MAX_INPUT_BYTES)
        return 0;
    if (!server.tls)
        connect_once();
    ssize_t written = write(client.fd, data, greeting_bytes);

    assert(written == (ssize_t)greeting_bytes);
    if (channel_await_greeting(&server, 0, &greeting, heard) == 0 && greeting == GREETING_WHYLAT)
        read_requests(data + greeting_bytes, size - greeting_bytes);
    return 0;
}
