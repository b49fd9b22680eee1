#include "loop/message.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "base/cpu_mask.h"
#include "loop/engine_table.h"

#define MAX_ERRNO 4095
#define MAX_LEAD_IN 4096
#define LARGEST_FIGURE (1ULL << 56)

_Static_assert(sizeof(struct message) + 256 < MESSAGE_MAX_BYTES, "every message must fit");

/* Reads or writes, so that one description of a message serves both directions. */
struct wire {
    uint8_t *body;
    bool writes;
    size_t size;
    size_t used;
    bool malformed;
};

static void wire_bytes(struct wire *wire, void *bytes, size_t count)
{
    if (wire->malformed || count > wire->size - wire->used) {
        wire->malformed = true;
        return;
    }
    if (wire->writes)
        memcpy(wire->body + wire->used, bytes, count);
    else
        memcpy(bytes, wire->body + wire->used, count);
    wire->used += count;
}

static void wire_number(struct wire *wire, uint64_t *value, uint64_t min, uint64_t max)
{
    uint64_t big_endian = htobe64(*value);

    wire_bytes(wire, &big_endian, sizeof(big_endian));
    if (wire->writes)
        return;
    *value = be64toh(big_endian);
    if (*value < min || *value > max) {
        *value = min;
        wire->malformed = true;
    }
}

static void wire_flag(struct wire *wire, bool *flag)
{
    uint64_t value = *flag;

    wire_number(wire, &value, 0, 1);
    *flag = value;
}

static void wire_text(struct wire *wire, char *text, size_t size)
{
    uint64_t length = strnlen(text, size - 1);

    wire_number(wire, &length, 0, size - 1);
    wire_bytes(wire, text, length);
    text[length] = '\0';
}

static void wire_address(struct wire *wire, struct engine_address *address)
{
    uint64_t length = MIN(address->length, ENGINE_ADDRESS_BYTES);

    wire_number(wire, &length, 0, ENGINE_ADDRESS_BYTES);
    wire_bytes(wire, address->bytes, length);
    address->length = (uint32_t)length;
}

static void wire_open(struct wire *wire, struct open_request *open)
{
    wire_number(wire, &open->transport, 0, UINT64_MAX);
    const struct engine_type *engine = engine_by_number(open->transport);

    wire->malformed |= !wire->writes && (!engine || engine->flags & ENGINE_ALONE);
    wire_number(wire, &open->operation, 0, OPERATION_COUNT - 1);
    wire_number(wire, &open->first_bytes, 1, RUN_MESSAGE_LIMIT);
    wire_number(wire, &open->last_bytes, open->first_bytes, RUN_MESSAGE_LIMIT);
    wire_number(wire, &open->timeout_ns, 1, MESSAGE_MAX_WAIT_NS);
    wire_number(wire, &open->cpu_plus_one, 0, CPU_MASK_LIMIT);
    wire_number(wire, &open->client_cpu_plus_one, 0, CPU_MASK_LIMIT);
    wire_address(wire, &open->address);
}

static void wire_trace(struct wire *wire, struct trace_request *trace)
{
    wire_flag(wire, &trace->enabled);
    wire_flag(wire, &trace->stacks);
    wire_number(wire, &trace->sources, 0, UINT32_MAX);
}

static void wire_limits(struct wire *wire, struct loop_limits *limits)
{
    wire_number(wire, &limits->slow_ns, 0, UINT64_MAX);
    wire_number(wire, &limits->gap_floor_ns, 1, UINT64_MAX);
    wire_number(wire, &limits->reference_mask, 0, UINT64_MAX);
}

/* Only what a responder uses. */
static void wire_run(struct wire *wire, struct run_request *run)
{
    wire_limits(wire, &run->plan.limits);
    wire_number(wire, &run->plan.lead_in, 0, MAX_LEAD_IN);
    wire_number(wire, &run->plan.timeout_ns, 1, 3 * MESSAGE_MAX_WAIT_NS);
    wire_number(wire, &run->series, 0, UINT32_MAX);
    wire_flag(wire, &run->warm_up);
    wire_number(wire, &run->plan.first_index, 0, INT64_MAX / 2);
    wire_flag(wire, &run->plan.is_batch);
    wire_number(wire, &run->plan.interval_ns, 0, MESSAGE_MAX_WAIT_NS);
}

static void wire_reply(struct wire *wire, struct reply *reply)
{
    wire_number(wire, &reply->error, 0, MAX_ERRNO);
    wire_number(wire, &reply->value, 0, UINT32_MAX);
    wire_text(wire, reply->text, sizeof(reply->text));
    wire_address(wire, &reply->address);
}

static void wire_numbers(struct wire *wire, uint64_t *values, size_t count, uint64_t max)
{
    for (size_t i = 0; i < count; i++)
        wire_number(wire, &values[i], 0, max);
}

static void wire_byte(struct wire *wire, uint8_t *byte, uint64_t count)
{
    uint64_t value = *byte;

    wire_number(wire, &value, 0, count - 1);
    *byte = (uint8_t)value;
}

static void wire_order(struct wire *wire, struct order *order)
{
    wire_text(wire, order->host, sizeof(order->host));
    wire_number(wire, &order->port, 0, UINT16_MAX);
    wire_number(wire, &order->transport, 0, UINT64_MAX);
    const struct engine_type *engine = engine_by_number(order->transport);

    wire->malformed |= !wire->writes && (!engine || engine->flags & ENGINE_ALONE);
    wire_number(wire, &order->operation_plus_one, 0, OPERATION_COUNT);
    wire_number(wire, &order->bytes, 1, RUN_MESSAGE_LIMIT);
    wire_number(wire, &order->iterations, 0, INT64_MAX);
    wire_number(wire, &order->duration_ns, 1, MESSAGE_MAX_WAIT_NS);
    wire_number(wire, &order->interval_ns, 0, MESSAGE_MAX_WAIT_NS);
    wire_number(wire, &order->threshold_ns, 0, MESSAGE_MAX_WAIT_NS);
    wire_number(wire, &order->timeout_ns, 1, MESSAGE_MAX_WAIT_NS);
    wire_flag(wire, &order->trace);
    wire_numbers(wire, order->options_plus_one, ORDER_OPTIONS, (uint64_t)INT32_MAX + 1);
    wire_numbers(wire, order->percents, ORDER_PERCENTILES, 100ULL * PERCENT_SCALE);
}

static void wire_summary(struct wire *wire, struct summary *summary)
{
    struct pair *pair = &summary->pair;
    struct latency *latency = &pair->latency;
    uint64_t *const figures[] = {&latency->count,  &latency->min,    &latency->p50,
                                 &latency->mean,   &latency->stddev, &latency->p99,
                                 &latency->p99_9,  &latency->max,    &pair->covered_ns,
                                 &pair->excess_ns, &pair->retry_ns};

    wire_text(wire, summary->error, sizeof(summary->error));
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        wire_number(wire, figures[i], 0, LARGEST_FIGURE);
    wire_numbers(wire, pair->typical_ns, PLACE_COUNT, LARGEST_FIGURE);
    wire_numbers(wire, pair->lost_ns, PLACE_COUNT, LARGEST_FIGURE);
    for (size_t i = 0; i < PAIR_CAUSES; i++) {
        wire_text(wire, summary->cause_names[i], sizeof(summary->cause_names[i]));
        wire_number(wire, &pair->causes[i].ns, 0, LARGEST_FIGURE);
        wire_number(wire, &pair->causes[i].count, 0, LARGEST_FIGURE);
        wire_byte(wire, &pair->causes[i].kind, KIND_COUNT);
        wire_byte(wire, &pair->causes[i].place, PLACE_COUNT);
    }
    wire_numbers(wire, summary->percentiles_ns, ORDER_PERCENTILES, LARGEST_FIGURE);
    wire_numbers(wire, summary->losses.counts, LOSS_REASON_COUNT, UINT64_MAX);
}

static void wire_message(struct wire *wire, struct message *message)
{
    switch (message->type) {
    case MESSAGE_OPEN:
        wire_open(wire, &message->open);
        break;
    case MESSAGE_CONNECT:
    case MESSAGE_LOAD:
        wire_address(wire, &message->peer);
        break;
    case MESSAGE_TRACE:
        wire_trace(wire, &message->trace);
        break;
    case MESSAGE_BEGIN:
        wire_number(wire, &message->message_bytes, 1, RUN_MESSAGE_LIMIT);
        break;
    case MESSAGE_RUN:
        wire_run(wire, &message->run);
        break;
    case MESSAGE_END:
        wire_flag(wire, &message->complete);
        break;
    case MESSAGE_LIMITS:
        wire_limits(wire, &message->limits);
        break;
    case MESSAGE_PING:
    case MESSAGE_PONG:
        wire_number(wire, &message->ping.client_ns, 0, INT64_MAX);
        wire_number(wire, &message->ping.server_ns, 0, INT64_MAX);
        break;
    case MESSAGE_REPLY:
        wire_reply(wire, &message->reply);
        break;
    case MESSAGE_ORDER:
        wire_order(wire, &message->order);
        break;
    case MESSAGE_SUMMARY:
        wire_summary(wire, &message->summary);
        break;
    default:
        break;
    }
}

size_t message_encode(const struct message *message, uint8_t body[MESSAGE_MAX_BYTES])
{
    struct wire wire = {.body = body, .writes = true, .size = MESSAGE_MAX_BYTES};
    struct message copy = *message;

    wire_message(&wire, &copy);
    return wire.used;
}

int message_decode(uint32_t type, const uint8_t *body, size_t size, struct message *message)
{
    struct wire wire = {.body = (uint8_t *)body, .size = size};

    if (type >= MESSAGE_TYPE_COUNT)
        return -EPROTO;
    memset(message, 0, sizeof(*message));
    message->type = type;
    if (type == MESSAGE_EVENTS) {
        message->events.bytes = body;
        message->events.size = size;
        return 0;
    }
    wire_message(&wire, message);
    return wire.malformed || wire.used != size ? -EPROTO : 0;
}
