/* A recording's file header and chunks; docs/recording-format.md describes them. Little-endian. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "store/event_codec.h"

#define RECORDING_MAGIC "\x89WHYLAT\n"
#define RECORDING_MAGIC_SIZE 8
#define RECORDING_FORMAT 2

#define CHUNK_EVENTS 0x53545645U /* "EVTS" */
#define CHUNK_END 0x454e4f44U    /* "DONE" */
#define CHUNK_MAX_STORED_BYTES (2U << 20)
/* No chunk unpacks to more than this many times its size, so a small file is a quick one. */
#define CHUNK_MAX_RATIO 32

struct recording_header {
    char magic[RECORDING_MAGIC_SIZE];
    uint32_t format;
    uint32_t checksum;
};

struct chunk_header {
    uint32_t type;
    uint32_t sequence;
    uint32_t stored_bytes;
    uint32_t block_bytes;
    uint64_t first_ns;
    uint64_t last_ns;
    uint32_t events;
    uint32_t reserved;
    uint32_t payload_checksum;
    uint32_t checksum;
};

uint32_t chunk_checksum(const void *bytes, size_t size);
/* Of all that comes before the header's last field. */
#define header_checksum(header) chunk_checksum(header, sizeof(*(header)) - sizeof(uint32_t))

struct chunk_writer;

struct chunk_writer *chunk_writer_new(int fd);
void chunk_writer_free(struct chunk_writer *writer);
/* The first call also writes the file header. These return a negative errno without logging. */
int chunk_writer_add(struct chunk_writer *writer, const struct event_block *block);
int chunk_writer_end(struct chunk_writer *writer);
