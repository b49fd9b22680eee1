/*
 * Events to and from compact blocks of bytes. A block is self-contained: it carries the text that
 * its events use, and decodes without any other. docs/recording-format.md has the layout.
 */
#pragma once

#include <stddef.h>

#include "model/facts.h"

/* An encoder reads as full at about this size. The hard limits leave it room for one more event. */
#define EVENT_BLOCK_FULL_BYTES (256U << 10)
#define EVENT_BLOCK_MAX_BYTES (1U << 20)
#define EVENT_BLOCK_MAX_HISTOGRAMS 256

struct event_block {
    const uint8_t *bytes;
    size_t size;
    uint32_t events;
    /* The earliest and the latest local instant in it; both 0 if it has none. */
    uint64_t first_ns;
    uint64_t last_ns;
};

struct event_encoder;

struct event_encoder *event_encoder_new(void);
void event_encoder_free(struct event_encoder *encoder);
/*
 * Text is told apart by its address, so it must be interned and outlive the block. Returns 0,
 * -ENOMEM, -EINVAL for an unknown type or participant, or -ENOSPC if the encoder was full.
 */
int event_encoder_add(struct event_encoder *encoder, const struct event *event);
bool event_encoder_is_full(const struct event_encoder *encoder);
bool event_encoder_is_empty(const struct event_encoder *encoder);
/* Ends the block and starts another. The bytes last until the next event_encoder_add. */
struct event_block event_encoder_take(struct event_encoder *encoder);

struct event_decoder;

struct event_decoder *event_decoder_new(void);
void event_decoder_free(struct event_decoder *decoder);
/*
 * Sends a block's events to `feed`, with their text interned there. Any bytes are safe to pass:
 * every enum that comes out is in range. Numbers are not judged, and text may be NULL. Returns 0,
 * the sink's error, -ENOMEM, or -EBADMSG on reaching a malformed record. Does not log.
 */
int event_decoder_run(struct event_decoder *decoder, const void *bytes, size_t size,
                      const struct feed *feed);
/* Events so far that only a newer whylat understands. Such a span is sent on as a loss. */
uint64_t event_decoder_unknown(const struct event_decoder *decoder);
