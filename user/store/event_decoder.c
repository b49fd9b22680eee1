#include <errno.h>
#include <stdlib.h>

#include "store/event_codec.h"
#include "store/event_layout.h"

struct event_decoder {
    VECTOR(const char *) texts;
    uint32_t histogram_count;
    uint64_t unknown;
    union event_fields previous[EVENT_TYPE_COUNT][RECORD_SELECTED + 1];
    uint16_t selected;
    struct histogram histogram;
};

/* Reading past the end sets `failed` and gives zeros, so a record is checked once, at its end. */
struct cursor {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

struct event_decoder *event_decoder_new(void)
{
    return calloc(1, sizeof(struct event_decoder));
}

void event_decoder_free(struct event_decoder *decoder)
{
    if (decoder)
        vector_free(&decoder->texts);
    free(decoder);
}

uint64_t event_decoder_unknown(const struct event_decoder *decoder)
{
    return decoder->unknown;
}

static inline uint64_t take_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint64_t byte = *cursor->next++;

        value |= (byte & 0x7f) << shift;
        if (byte < 0x80 && likely(shift < 63 || byte <= 1))
            return value;
    }
    cursor->failed = true;
    return 0;
}

static struct cursor take_bytes(struct cursor *cursor)
{
    uint64_t size = take_varint(cursor);

    if (size > (uint64_t)(cursor->end - cursor->next)) {
        cursor->failed = true;
        size = 0;
    }
    cursor->next += size;
    return (struct cursor){.next = cursor->next - size, .end = cursor->next};
}

/* Updates the fields that are present, and passes over those that `layout` lacks. */
static void take_fields(const struct event_decoder *decoder, struct cursor *cursor,
                        const struct event_layout *layout, union event_fields *fields)
{
    for (uint64_t present = take_varint(cursor); present; present &= present - 1) {
        unsigned number = __builtin_ctzll(present);
        uint64_t value = take_varint(cursor);

        if (!layout || number >= layout->field_count)
            continue;
        const struct field *field = &layout->fields[number];
        if (field->coding == FIELD_DELTA) {
            value = field_load(field, fields) + (value >> 1 ^ -(value & 1));
        } else if (field->coding == FIELD_TEXT) {
            cursor->failed |= value > decoder->texts.count;
            value = value && !cursor->failed ? (uintptr_t)decoder->texts.items[value - 1] : 0;
        } else if (field->size < sizeof(value)) {
            cursor->failed |= value >> 8 * field->size != 0;
        }
        field_store(field, fields, value);
    }
}

static int define_text(struct event_decoder *decoder, struct cursor bytes, struct names *names)
{
    size_t length = bytes.end - bytes.next;

    if (length > NAMES_MAX_LENGTH)
        return -EBADMSG;
    return vector_push(&decoder->texts,
                       names_intern_bytes(names, (const char *)bytes.next, length));
}

static int fill_latency(struct event_decoder *decoder, const struct latency_fields *fields,
                        struct cursor bytes, struct latency_snapshot *snapshot)
{
    struct histogram *histogram = &decoder->histogram;

    if (++decoder->histogram_count > EVENT_BLOCK_MAX_HISTOGRAMS)
        return -EBADMSG;
    memset(histogram, 0, sizeof(*histogram));
    histogram->count = fields->count;
    histogram->sum = fields->sum;
    histogram->min = fields->min;
    histogram->max = fields->max;
    histogram->sum_of_squares = (unsigned __int128)fields->squares_high << 64 | fields->squares_low;
    for (uint64_t bucket = 0; bytes.next < bytes.end; bucket++) {
        uint64_t empty = take_varint(&bytes);

        if (empty >= HISTOGRAM_BUCKETS - bucket)
            return -EBADMSG;
        bucket += empty;
        histogram->buckets[bucket] = take_varint(&bytes);
    }
    *snapshot = (struct latency_snapshot){histogram, fields->time_ns, fields->series};
    return bytes.failed ? -EBADMSG : 0;
}

static void fill_plain(const struct event_layout *layout, const union event_fields *fields,
                       struct event *event)
{
    /* A span is the largest of them, and a constant size makes the copy cheap. */
    _Static_assert(sizeof(*event) == offsetof(struct event, span) + sizeof(struct span), "");
    event->span = fields->span;
    for (unsigned i = 1; i < layout->field_count && layout->fields[i].coding == FIELD_OFFSET; i++)
        field_store(&layout->fields[i], &event->span,
                    field_load(layout->fields, fields) + field_load(&layout->fields[i], fields));
}

static bool is_understood(const struct event *event)
{
    switch (event->type) {
    case EVENT_SPAN:
        return event->span.kind < KIND_COUNT;
    case EVENT_SERIES:
        return event->series.shape < SHAPE_COUNT;
    case EVENT_COUNTER:
        return event->counter.role < COUNTER_ROLE_COUNT;
    case EVENT_PARTICIPANT:
        return event->described.role < ROLE_COUNT;
    default:
        return true;
    }
}

/* What a span of an unknown kind overlaps must read as incomplete, not get another cause. */
static int send_unknown(struct event_decoder *decoder, const struct event *event,
                        const struct sink *sink)
{
    struct event loss = {.type = EVENT_LOSS, .participant = event->participant};

    decoder->unknown++;
    if (event->type != EVENT_SPAN)
        return 0;
    loss.loss = (struct loss){event->span.start_ns, event->span.end_ns, 1, LOSS_UNREADABLE};
    return sink_send(sink, &loss);
}

static int select_participant(struct event_decoder *decoder, struct cursor *cursor)
{
    uint64_t present = take_varint(cursor);
    uint64_t participant = take_varint(cursor);

    decoder->selected = (uint16_t)participant;
    return cursor->failed || present != 1 || participant >= MAX_PARTICIPANTS ? -EBADMSG : 0;
}

static int decode_record(struct event_decoder *decoder, struct cursor *cursor,
                         const struct feed *feed)
{
    uint64_t head = take_varint(cursor);
    uint64_t type = (head >> RECORD_TYPE_SHIFT) - 1;
    unsigned selected_bit = head & RECORD_SELECTED;
    const struct event_layout *layout = type < EVENT_TYPE_COUNT ? &event_layouts[type] : NULL;
    union event_fields *fields = layout ? &decoder->previous[type][selected_bit] : NULL;
    struct cursor bytes = {0};

    if (head == (RECORD_TYPE_TEXT << RECORD_TYPE_SHIFT | RECORD_SELECTED))
        return select_participant(decoder, cursor);
    take_fields(decoder, cursor, layout, fields);
    if (head & RECORD_HAS_BYTES)
        bytes = take_bytes(cursor);
    if (cursor->failed)
        return -EBADMSG;
    if (head >> RECORD_TYPE_SHIFT == RECORD_TYPE_TEXT)
        return define_text(decoder, bytes, feed->names);
    if (!layout) {
        decoder->unknown++;
        return 0;
    }

    struct event event;
    event.type = (uint8_t)type;
    event.participant = selected_bit ? decoder->selected : PARTICIPANT_LOCAL;
    if (type == EVENT_ROW)
        event.row = &fields->row;
    else if (type != EVENT_LATENCY)
        fill_plain(layout, fields, &event);
    else if (fill_latency(decoder, &fields->latency, bytes, &event.latency))
        return -EBADMSG;
    if (type == EVENT_SPAN && event.span.mechanism >= MECHANISM_COUNT)
        event.span.mechanism = MECHANISM_NONE;
    if (!is_understood(&event))
        return send_unknown(decoder, &event, &feed->sink);
    return sink_send(&feed->sink, &event);
}

int event_decoder_run(struct event_decoder *decoder, const void *bytes, size_t size,
                      const struct feed *feed)
{
    int error = 0;

    if (size == 0 || size > EVENT_BLOCK_MAX_BYTES)
        return size ? -EBADMSG : 0;
    struct cursor cursor = {.next = bytes, .end = (const uint8_t *)bytes + size};
    decoder->texts.count = 0;
    decoder->histogram_count = 0;
    decoder->selected = PARTICIPANT_PEER;
    memset(decoder->previous, 0, sizeof(decoder->previous));
    while (!error && cursor.next < cursor.end)
        error = decode_record(decoder, &cursor, feed);
    return error;
}
