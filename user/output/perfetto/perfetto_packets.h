/* Single packets of a Perfetto trace. Write errors are left in the stream. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PERFETTO_MAX_ARGUMENTS 6

#define PERFETTO_BUFFER_BYTES (1U << 17)

/* A name and its category as they were last encoded. */
struct encoded_title {
    const char *name;
    const char *category;
    size_t size;
    uint8_t bytes[32];
};

/* Start with `file` set and the rest zeroed. */
struct packet_stream {
    FILE *file;
    size_t used;
    struct encoded_title titles[256];
    uint8_t bytes[PERFETTO_BUFFER_BYTES];
};

void perfetto_flush(struct packet_stream *out);

enum perfetto_track_type {
    PERFETTO_GROUP,
    PERFETTO_SLICES,
    PERFETTO_NANOSECONDS,
    PERFETTO_COUNTS,
};

struct perfetto_track {
    uint64_t id;
    uint64_t parent; /* 0 for none */
    const char *name;
    int32_t rank; /* among its siblings */
    enum perfetto_track_type type;
};

/* One with neither text nor number is left out. A number named "address" shows in hexadecimal. */
struct perfetto_argument {
    const char *name;
    const char *text;
    uint64_t number;
};

struct perfetto_label {
    const char *name;
    const char *category;
    struct perfetto_argument arguments[PERFETTO_MAX_ARGUMENTS];
    uint64_t flow; /* an arrow joins the two events with this number; 0 for none */
    bool interned; /* the name and the category stay where they are until the trace ends */
};

void perfetto_put_track(struct packet_stream *out, const struct perfetto_track *track);
void perfetto_put_begin(struct packet_stream *out, uint64_t track, uint64_t time_ns,
                        const struct perfetto_label *label);
void perfetto_put_end(struct packet_stream *out, uint64_t track, uint64_t time_ns);
void perfetto_put_instant(struct packet_stream *out, uint64_t track, uint64_t time_ns,
                          const struct perfetto_label *label);
void perfetto_put_value(struct packet_stream *out, uint64_t track, uint64_t time_ns,
                        uint64_t value);
