/* What a client sends to `serve`, read as the server reads it; whatever passes must be in range. */
#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "base/cpu_mask.h"
#include "peer/channel.h"
#include "peer/request_order.h"

#define MAX_INPUT_BYTES (32 << 10) /* fits a socket's buffer */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_open(const struct open_request *open)
{
    assert(open->transport == TRANSPORT_VERBS || open->transport == TRANSPORT_SHM);
    assert(open->operation < OPERATION_COUNT && open->timeout_ns <= MESSAGE_MAX_WAIT_NS);
    assert(0 < open->first_bytes && open->first_bytes <= open->last_bytes);
    assert(open->last_bytes <= RUN_MESSAGE_LIMIT && open->cpu_plus_one <= CPU_MASK_LIMIT);
    assert(open->address.length <= ENGINE_ADDRESS_BYTES);
    assert(memchr(open->token, '\0', sizeof(open->token)));
}

static void check_encodes_again(const struct message *message)
{
    uint8_t body[MESSAGE_MAX_BYTES];
    struct message again;
    int error = message_decode(message->type, body, message_encode(message, body), &again);

    assert(!error && again.type == message->type);
}

static void read_requests(struct channel *channel)
{
    struct request_order order = {0};
    struct message request;
    unsigned opens = 0;

    while (channel_receive(channel, &request) == 0) {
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
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char heard[CHANNEL_GREETING_BYTES + 1];
    enum greeting greeting = GREETING_FOREIGN;
    int fds[2];

    if (size > MAX_INPUT_BYTES || socketpair(AF_UNIX, SOCK_STREAM, 0, fds))
        return 0;
    struct channel channel = {.fd = fds[0]};
    ssize_t written = write(fds[1], data, size);

    assert(written == (ssize_t)size);
    close(fds[1]);
    if (channel_await_greeting(&channel, 0, &greeting, heard) == 0 && greeting == GREETING_WHYLAT)
        read_requests(&channel);
    channel_close(&channel);
    return 0;
}
