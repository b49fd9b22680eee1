#include <errno.h>
#include <stdlib.h>

#include "base/map.h"
#include "store/event_codec.h"
#include "store/event_layout.h"

#define TEXTS_REMEMBERED 1024

/* Entries of earlier blocks go stale in place: freeing a large map would send TLB shootdowns. */
struct text_number {
    uint64_t block;
    uint32_t number;
};

struct event_encoder {
    struct event_block block;
    uint64_t block_number;
    struct map texts;
    uint32_t text_count;
    uint32_t histogram_count;
    /* With offsets as they are written, and text as pointers. */
    union event_fields previous[EVENT_TYPE_COUNT][RECORD_SELECTED + 1];
    uint16_t selected;
    uint8_t buckets[HISTOGRAM_BUCKETS * 2 * VARINT_MAX_BYTES];
    uint8_t bytes[EVENT_BLOCK_MAX_BYTES];
};

struct event_encoder *event_encoder_new(void)
{
    struct event_encoder *encoder = calloc(1, sizeof(*encoder));

    if (encoder) {
        encoder->texts = MAP_OF(const char *, struct text_number);
        encoder->block_number = 1;
        encoder->selected = PARTICIPANT_PEER;
    }
    return encoder;
}

void event_encoder_free(struct event_encoder *encoder)
{
    if (encoder)
        map_free(&encoder->texts);
    free(encoder);
}

static uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static void append_varint(struct event_encoder *encoder, uint64_t value)
{
    encoder->block.size = put_varint(encoder->bytes + encoder->block.size, value) - encoder->bytes;
}

static void append_bytes(struct event_encoder *encoder, const void *bytes, size_t size)
{
    append_varint(encoder, size);
    memcpy(encoder->bytes + encoder->block.size, bytes, size);
    encoder->block.size += size;
}

/* Defines the text if this block has not yet. */
static int number_text(struct event_encoder *encoder, const void *text_field, uint64_t *number)
{
    const char *text = *(const char *const *)text_field;

    *number = 0;
    if (!text)
        return 0;
    struct text_number *known = map_insert(&encoder->texts, &text);
    if (!known)
        return -ENOMEM;
    if (known->block != encoder->block_number) {
        *known = (struct text_number){encoder->block_number, ++encoder->text_count};
        append_varint(encoder, RECORD_TYPE_TEXT << RECORD_TYPE_SHIFT | RECORD_HAS_BYTES);
        append_varint(encoder, 0);
        append_bytes(encoder, text, strnlen(text, NAMES_MAX_LENGTH));
    }
    *number = known->number;
    return 0;
}

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static void widen_time_range(struct event_block *block, uint64_t instant_ns)
{
    if (!block->first_ns || instant_ns < block->first_ns)
        block->first_ns = instant_ns;
    block->last_ns = MAX(block->last_ns, instant_ns);
}

static int append_fields(struct event_encoder *encoder, const struct event *event,
                         const void *fields, unsigned head_bits)
{
    const struct event_layout *layout = &event_layouts[event->type];
    unsigned selected_bit = event->participant == PARTICIPANT_LOCAL ? 0 : RECORD_SELECTED;
    union event_fields *previous = &encoder->previous[event->type][selected_bit];
    uint64_t first = field_load(layout->fields, fields);
    uint64_t last = first;
    uint64_t values[64];
    uint64_t present = 0;
    size_t count = 0;

    for (unsigned i = 0; i < layout->field_count; i++) {
        const struct field *field = &layout->fields[i];
        uint64_t before = field_load(field, previous);
        uint64_t value = field_load(field, fields);

        if (field->coding == FIELD_OFFSET) {
            last = MAX(last, value);
            value -= first;
        }
        if (value == before)
            continue;
        field_store(field, previous, value);
        if (field->coding == FIELD_DELTA)
            value = zigzag(value - before);
        else if (field->coding == FIELD_TEXT &&
                 number_text(encoder, (const char *)fields + field->offset, &value))
            return -ENOMEM;
        values[count++] = value;
        present |= 1ULL << i;
    }
    append_varint(encoder, (event->type + 1U) << RECORD_TYPE_SHIFT | head_bits | selected_bit);
    append_varint(encoder, present);
    for (size_t i = 0; i < count; i++)
        append_varint(encoder, values[i]);
    if (layout->timed && event->participant == PARTICIPANT_LOCAL && first) {
        widen_time_range(&encoder->block, first);
        widen_time_range(&encoder->block, last);
    }
    encoder->block.events++;
    return 0;
}

static int append_latency(struct event_encoder *encoder, const struct event *event)
{
    const struct histogram *histogram = event->latency.histogram;
    const struct latency_fields fields = {
        .time_ns = event->latency.time_ns,
        .series = event->latency.series,
        .count = histogram->count,
        .sum = histogram->sum,
        .min = histogram->min,
        .max = histogram->max,
        .squares_low = (uint64_t)histogram->sum_of_squares,
        .squares_high = (uint64_t)(histogram->sum_of_squares >> 64),
    };
    uint8_t *out = encoder->buckets;
    int error = append_fields(encoder, event, &fields, RECORD_HAS_BYTES);

    if (error)
        return error;
    for (unsigned bucket = 0, next = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        if (histogram->buckets[bucket]) {
            out = put_varint(put_varint(out, bucket - next), histogram->buckets[bucket]);
            next = bucket + 1;
        }
    }
    append_bytes(encoder, encoder->buckets, out - encoder->buckets);
    encoder->histogram_count++;
    return 0;
}

static void select_participant(struct event_encoder *encoder, uint16_t participant)
{
    if (participant == PARTICIPANT_LOCAL || participant == encoder->selected)
        return;
    encoder->selected = participant;
    append_varint(encoder, RECORD_TYPE_TEXT << RECORD_TYPE_SHIFT | RECORD_SELECTED);
    append_varint(encoder, 1);
    append_varint(encoder, participant);
}

int event_encoder_add(struct event_encoder *encoder, const struct event *event)
{
    if (event->type >= EVENT_TYPE_COUNT || event->participant >= MAX_PARTICIPANTS)
        return -EINVAL;
    if (event_encoder_is_full(encoder))
        return -ENOSPC;
    select_participant(encoder, event->participant);
    if (event->type == EVENT_LATENCY)
        return append_latency(encoder, event);
    if (event->type == EVENT_ROW)
        return append_fields(encoder, event, event->row, 0);
    return append_fields(encoder, event, &event->span, 0);
}

bool event_encoder_is_full(const struct event_encoder *encoder)
{
    return encoder->block.size >= EVENT_BLOCK_FULL_BYTES ||
           encoder->histogram_count >= EVENT_BLOCK_MAX_HISTOGRAMS;
}

bool event_encoder_is_empty(const struct event_encoder *encoder)
{
    return encoder->block.size == 0;
}

struct event_block event_encoder_take(struct event_encoder *encoder)
{
    struct event_block block = encoder->block;

    block.bytes = encoder->bytes;
    encoder->block = (struct event_block){0};
    encoder->block_number++;
    encoder->selected = PARTICIPANT_PEER;
    encoder->text_count = encoder->histogram_count = 0;
    memset(encoder->previous, 0, sizeof(encoder->previous));
    if (encoder->texts.count > TEXTS_REMEMBERED)
        map_free(&encoder->texts);
    return block;
}
