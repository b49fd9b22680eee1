/* The last seconds of a stream of events, encoded, in bounded memory. */
#pragma once

#include "store/event_codec.h"

struct flight_block {
    struct event_block block; /* owns its bytes */
    uint64_t opened_ns;
    uint64_t closed_ns;
};

/* Blocks that make a recording by themselves. Zeroed means empty. */
struct flight_clip {
    VECTOR(struct flight_block) blocks;
};

struct flight_buffer;

/* The events' text must last until flight_buffer_clear. */
struct flight_buffer *flight_buffer_new(size_t limit_bytes);
void flight_buffer_free(struct flight_buffer *buffer);
void flight_buffer_clear(struct flight_buffer *buffer);

int flight_buffer_add(struct flight_buffer *buffer, const struct event *event, uint64_t now_ns);
/* Drops the blocks that were closed before this instant. */
void flight_buffer_forget(struct flight_buffer *buffer, uint64_t before_ns);
/* Copies what it has from `from_ns` on, after the facts, the series and `note`. */
int flight_buffer_clip(struct flight_buffer *buffer, uint64_t from_ns, const char *note,
                       struct flight_clip *clip);

/* A whole recording. Returns a negative errno without logging. */
int flight_clip_write(const struct flight_clip *clip, int fd);
void flight_clip_free(struct flight_clip *clip);
