/*
 * protobuf-c writes the few tracks. The millions of events are encoded here, since it took four
 * times as long for them as the whole analysis.
 */
#include "output/perfetto/perfetto_packets.h"

#include <endian.h>
#include <perfetto.pb-c.h>
#include <string.h>

#include "model/names.h"

#define SEQUENCE 1
#define SHORT_TEXT 16
#define MAX_TEXT NAMES_MAX_LENGTH
#define MAX_EVENT_BYTES ((PERFETTO_MAX_ARGUMENTS + 3) * (MAX_TEXT + 128))
_Static_assert(MAX_EVENT_BYTES < PERFETTO_BUFFER_BYTES, "an event must fit the buffer");

/* Perfetto's numbers for the fields of Trace, TracePacket, TrackEvent and DebugAnnotation. */
enum field {
    TRACE_PACKET = 1,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    TRACK_EVENT_ANNOTATION = 4,
    TRACK_EVENT_TYPE = 9,
    TRACK_EVENT_TRACK = 11,
    TRACK_EVENT_CATEGORY = 22,
    TRACK_EVENT_NAME = 23,
    TRACK_EVENT_VALUE = 30,
    TRACK_EVENT_FLOW = 47,
    ANNOTATION_NUMBER = 3,
    ANNOTATION_TEXT = 6,
    ANNOTATION_ADDRESS = 7,
    ANNOTATION_NAME = 10,
};

enum track_event_type {
    TYPE_BEGIN = 1,
    TYPE_END,
    TYPE_INSTANT,
    TYPE_COUNTER,
};

void perfetto_flush(struct packet_stream *out)
{
    fwrite(out->bytes, 1, out->used, out->file);
    out->used = 0;
}

struct file_buffer {
    ProtobufCBuffer base;
    FILE *file;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    fwrite(bytes, 1, size, ((struct file_buffer *)buffer)->file);
}

static void put_packet(struct packet_stream *out, Perfetto__Packet *packet)
{
    struct file_buffer buffer = {{append}, out->file};
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet->has_sequence = 1;
    packet->sequence = SEQUENCE;
    trace.n_packets = 1;
    trace.packets = &packet;
    perfetto_flush(out);
    perfetto__trace__pack_to_buffer(&trace, &buffer.base);
}

void perfetto_put_track(struct packet_stream *out, const struct perfetto_track *track)
{
    Perfetto__Packet packet = PERFETTO__PACKET__INIT;
    Perfetto__Track message = PERFETTO__TRACK__INIT;
    Perfetto__Counter counter = PERFETTO__COUNTER__INIT;

    message.has_id = message.has_rank = 1;
    message.id = track->id;
    message.rank = track->rank;
    message.has_parent = track->parent != 0;
    message.parent = track->parent;
    message.name = (char *)track->name;
    message.has_child_order = track->type == PERFETTO_GROUP;
    message.child_order = PERFETTO__TRACK__ORDER__BY_RANK;
    counter.has_unit = 1;
    counter.unit = track->type == PERFETTO_COUNTS ? PERFETTO__COUNTER__UNIT__COUNT
                                                  : PERFETTO__COUNTER__UNIT__NANOSECONDS;
    if (track->type == PERFETTO_COUNTS || track->type == PERFETTO_NANOSECONDS)
        message.counter = &counter;
    packet.track = &message;
    put_packet(out, &packet);
}

/* Each of these writes at `at`, and returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

static inline uint8_t *put_number(uint8_t *at, enum field field, uint64_t value)
{
    return put_varint(put_varint(at, (uint64_t)field << 3), value);
}

/* Every time of a host that has been up for a while has over 28 bits, so those go in one store. */
static inline uint8_t *put_time(uint8_t *at, uint64_t ns)
{
    if (unlikely(ns < 1U << 28))
        return put_number(at, PACKET_TIME, ns);
    uint32_t low = htole32((ns & 0x7f) | (ns << 1 & 0x7f00) | (ns << 2 & 0x7f0000) |
                           (ns << 3 & 0x7f000000) | 0x80808080);

    return put_varint(mempcpy(put_varint(at, PACKET_TIME << 3), &low, sizeof(low)), ns >> 28);
}

/* Leaves one byte for the length, which is mostly enough. */
static inline uint8_t *open_field(uint8_t *at, enum field field)
{
    return put_varint(at, (uint64_t)field << 3 | 2) + 1;
}

static inline uint8_t *close_short_field(uint8_t *content, uint8_t *end)
{
    content[-1] = (uint8_t)(end - content);
    return end;
}

static inline uint8_t *close_field(uint8_t *content, uint8_t *end)
{
    size_t length = (size_t)(end - content);

    if (likely(length < 1U << 7))
        return close_short_field(content, end);
    size_t more = length < 1U << 14 ? 1 : 2;
    memmove(content + more, content, length);
    put_varint(content - 1, length);
    return end + more;
}

static inline uint8_t *put_text(uint8_t *at, enum field field, const char *text)
{
    if (!text)
        return at;
    uint8_t *content = open_field(at, field);

    /* Most texts are short, and two calls would cost more than the copy. */
#pragma GCC unroll 16
    for (size_t length = 0; length < SHORT_TEXT; length++) {
        content[length] = (uint8_t)text[length];
        if (!text[length])
            return close_field(content, content + length);
    }
    return close_field(content, mempcpy(content, text, strnlen(text, MAX_TEXT)));
}

static uint8_t *put_argument(uint8_t *at, const struct perfetto_argument *argument)
{
    uint8_t *content = open_field(at, TRACK_EVENT_ANNOTATION);

    at = put_text(content, ANNOTATION_NAME, argument->name);
    if (argument->text)
        return close_field(content, put_text(at, ANNOTATION_TEXT, argument->text));
    enum field field =
        strcmp(argument->name, "address") == 0 ? ANNOTATION_ADDRESS : ANNOTATION_NUMBER;
    return close_field(content, put_number(at, field, argument->number));
}

static uint8_t *put_title(uint8_t *at, const struct perfetto_label *label)
{
    return put_text(put_text(at, TRACK_EVENT_CATEGORY, label->category), TRACK_EVENT_NAME,
                    label->name);
}

__attribute__((noinline)) static uint8_t *put_new_title(struct encoded_title *title, uint8_t *at,
                                                        const struct perfetto_label *label)
{
    size_t size = (size_t)(put_title(at, label) - at);

    if (size <= sizeof(title->bytes)) {
        *title = (struct encoded_title){label->name, label->category, .size = size};
        memcpy(title->bytes, at, size);
    }
    return at + size;
}

/* A few titles make up most of a trace. Their addresses are multiples of 16. */
static inline uint8_t *put_interned_title(struct packet_stream *out, uint8_t *at,
                                          const struct perfetto_label *label)
{
    struct encoded_title *title =
        &out->titles[(uintptr_t)label->name / 16 % ARRAY_SIZE(out->titles)];

    if (unlikely(title->name != label->name || title->category != label->category))
        return put_new_title(title, at, label);
    memcpy(at, title->bytes, sizeof(title->bytes));
    return at + title->size;
}

static inline uint8_t *put_label(struct packet_stream *out, uint8_t *at,
                                 const struct perfetto_label *label)
{
#pragma GCC unroll 6
    for (size_t i = 0; i < PERFETTO_MAX_ARGUMENTS; i++)
        if (unlikely((uintptr_t)label->arguments[i].text | label->arguments[i].number))
            at = put_argument(at, &label->arguments[i]);
    if (label->flow) /* a fixed64 */
        at = mempcpy(put_varint(at, TRACK_EVENT_FLOW << 3 | 1), &label->flow, sizeof(label->flow));
    return label->interned ? put_interned_title(out, at, label) : put_title(at, label);
}

/* Inlined for each type, since half of all events are bare ends. */
__attribute__((always_inline)) static inline void
put_event(struct packet_stream *out, uint64_t track, uint64_t time_ns, enum track_event_type type,
          const struct perfetto_label *label, uint64_t value)
{
    uint8_t *packet = open_field(out->bytes + out->used, TRACE_PACKET);
    uint8_t *at = put_number(put_time(packet, time_ns), PACKET_SEQUENCE, SEQUENCE);
    uint8_t *event = open_field(at, PACKET_EVENT);

    at = put_number(put_number(event, TRACK_EVENT_TYPE, type), TRACK_EVENT_TRACK, track);
    if (label)
        at = put_label(out, at, label);
    if (type == TYPE_COUNTER)
        at = put_number(at, TRACK_EVENT_VALUE, MIN(value, (uint64_t)INT64_MAX));
    at = label ? close_field(packet, close_field(event, at))
               : close_short_field(packet, close_short_field(event, at));
    out->used = (size_t)(at - out->bytes);
    if (sizeof(out->bytes) - out->used < MAX_EVENT_BYTES)
        perfetto_flush(out);
}

void perfetto_put_begin(struct packet_stream *out, uint64_t track, uint64_t time_ns,
                        const struct perfetto_label *label)
{
    put_event(out, track, time_ns, TYPE_BEGIN, label, 0);
}

void perfetto_put_instant(struct packet_stream *out, uint64_t track, uint64_t time_ns,
                          const struct perfetto_label *label)
{
    put_event(out, track, time_ns, TYPE_INSTANT, label, 0);
}

void perfetto_put_end(struct packet_stream *out, uint64_t track, uint64_t time_ns)
{
    put_event(out, track, time_ns, TYPE_END, NULL, 0);
}

void perfetto_put_value(struct packet_stream *out, uint64_t track, uint64_t time_ns, uint64_t value)
{
    put_event(out, track, time_ns, TYPE_COUNTER, NULL, value);
}
