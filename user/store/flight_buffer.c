#include "store/flight_buffer.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "model/report.h"
#include "store/chunk.h"

#define BLOCK_PERIOD_NS NS_PER_SECOND

struct flight_buffer {
    struct event_encoder *encoder;
    struct flight_clip kept;
    size_t bytes;
    size_t limit_bytes;
    uint64_t opened_ns; /* of the encoder's block */
    uint64_t now_ns;
    /* What later events rest on, however old it is. */
    struct members participants;
    VECTOR(struct series) series;
};

struct flight_buffer *flight_buffer_new(size_t limit_bytes)
{
    struct flight_buffer *buffer = calloc(1, sizeof(*buffer));

    if (!buffer)
        return NULL;
    buffer->limit_bytes = limit_bytes;
    buffer->encoder = event_encoder_new();
    if (buffer->encoder)
        return buffer;
    free(buffer);
    return NULL;
}

void flight_buffer_clear(struct flight_buffer *buffer)
{
    event_encoder_take(buffer->encoder);
    flight_clip_free(&buffer->kept);
    members_free(&buffer->participants);
    vector_free(&buffer->series);
    buffer->bytes = buffer->opened_ns = 0;
}

void flight_buffer_free(struct flight_buffer *buffer)
{
    if (!buffer)
        return;
    flight_buffer_clear(buffer);
    event_encoder_free(buffer->encoder);
    free(buffer);
}

static int append_copy(struct flight_clip *clip, struct flight_block block)
{
    uint8_t *bytes = block.block.size ? malloc(block.block.size) : NULL;

    if (!bytes)
        return block.block.size ? -ENOMEM : 0;
    block.block.bytes = memcpy(bytes, block.block.bytes, block.block.size);
    int error = vector_push(&clip->blocks, block);
    if (error)
        free(bytes);
    return error;
}

void flight_buffer_forget(struct flight_buffer *buffer, uint64_t before_ns)
{
    size_t kept = 0;

    vector_for_each (block, &buffer->kept.blocks) {
        if (block->closed_ns >= before_ns && buffer->bytes <= buffer->limit_bytes) {
            buffer->kept.blocks.items[kept++] = *block;
        } else {
            buffer->bytes -= block->block.size;
            free((void *)block->block.bytes);
        }
    }
    buffer->kept.blocks.count = kept;
}

static int close_block(struct flight_buffer *buffer)
{
    struct flight_block block = {event_encoder_take(buffer->encoder), buffer->opened_ns,
                                 buffer->now_ns};
    int error = append_copy(&buffer->kept, block);

    buffer->bytes += error ? 0 : block.block.size;
    buffer->opened_ns = buffer->now_ns;
    flight_buffer_forget(buffer, 0);
    return error;
}

static int remember_series(struct flight_buffer *buffer, const struct series *series)
{
    if (series->id >= buffer->series.count)
        return vector_push(&buffer->series, *series);
    buffer->series.items[series->id] = *series;
    return 0;
}

int flight_buffer_add(struct flight_buffer *buffer, const struct event *event, uint64_t now_ns)
{
    buffer->now_ns = now_ns;
    buffer->opened_ns = buffer->opened_ns ?: now_ns;
    if (event->type == EVENT_FACT || event->type == EVENT_PARTICIPANT)
        return members_add(&buffer->participants, event);
    struct event kept = *event;
    int error = 0;

    if (event->type == EVENT_SERIES) {
        kept.series.flags |= SERIES_EXCERPT;
        error = remember_series(buffer, &kept.series);
    }
    bool is_due = event->type == EVENT_SYNC && now_ns - buffer->opened_ns >= BLOCK_PERIOD_NS;

    error = error ?: event_encoder_add(buffer->encoder, &kept);
    return !error && (is_due || event_encoder_is_full(buffer->encoder)) ? close_block(buffer)
                                                                        : error;
}

static int take_block(struct event_encoder *encoder, struct flight_clip *clip)
{
    return append_copy(clip, (struct flight_block){.block = event_encoder_take(encoder)});
}

static int introduce(struct event_encoder *encoder, struct flight_clip *clip, struct event event)
{
    int error = event_encoder_add(encoder, &event);

    return !error && event_encoder_is_full(encoder) ? take_block(encoder, clip) : error;
}

static int add_introduction(struct flight_buffer *buffer, uint64_t opened_ns, const char *note,
                            struct flight_clip *clip)
{
    /* An iteration that began earlier has lost spans with the blocks before: it is incomplete. */
    const struct sync start = {.keep_from_ns = opened_ns, .next_index = INT64_MIN};
    struct event_encoder *encoder = buffer->encoder;
    int error = 0;

    for (size_t id = 0; id < buffer->participants.count; id++) {
        const struct member *member = &buffer->participants.items[id];

        error =
            error
                ?: introduce(encoder, clip,
                             (struct event){EVENT_PARTICIPANT, id, .described = member->described});
        vector_for_each (fact, &member->facts.list)
            error =
                error ?: introduce(encoder, clip, (struct event){EVENT_FACT, id, .fact = *fact});
    }
    vector_for_each (series, &buffer->series)
        error = error ?: introduce(encoder, clip, (struct event){EVENT_SERIES, .series = *series});
    error = error ?: introduce(encoder, clip, (struct event){EVENT_NOTE, .note = note});
    error = error ?: introduce(encoder, clip, (struct event){EVENT_SYNC, .sync = start});
    return take_block(encoder, clip) ?: error;
}

int flight_buffer_clip(struct flight_buffer *buffer, uint64_t from_ns, const char *note,
                       struct flight_clip *clip)
{
    int error = close_block(buffer);
    const struct flight_block *blocks = buffer->kept.blocks.items;
    size_t count = buffer->kept.blocks.count;
    size_t first = 0;

    while (first < count && blocks[first].closed_ns < from_ns)
        first++;
    error =
        error ?: add_introduction(buffer, first < count ? blocks[first].opened_ns : 0, note, clip);
    for (size_t i = first; i < count && !error; i++)
        error = append_copy(clip, blocks[i]);
    return error;
}

int flight_clip_write(const struct flight_clip *clip, int fd)
{
    struct chunk_writer *writer = chunk_writer_new(fd);
    int error = 0;

    if (!writer)
        return -ENOMEM;
    vector_for_each (block, &clip->blocks)
        error = error ?: chunk_writer_add(writer, &block->block);
    error = error ?: chunk_writer_end(writer);
    chunk_writer_free(writer);
    return error;
}

void flight_clip_free(struct flight_clip *clip)
{
    vector_for_each (block, &clip->blocks)
        free((void *)block->block.bytes);
    vector_free(&clip->blocks);
}
