#include "store/chunk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1

_Static_assert(sizeof(struct recording_header) == 16 && sizeof(struct chunk_header) == 48,
               "the headers are written as they lie in memory");

struct chunk_writer {
    int fd;
    uint32_t sequence;
    ZSTD_CCtx *compressor;
    struct {
        struct chunk_header header;
        uint8_t payload[CHUNK_MAX_STORED_BYTES];
    } chunk;
};

uint32_t chunk_checksum(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

struct chunk_writer *chunk_writer_new(int fd)
{
    struct chunk_writer *writer = calloc(1, sizeof(*writer));

    if (!writer)
        return NULL;
    writer->fd = fd;
    writer->compressor = ZSTD_createCCtx();
    if (writer->compressor)
        return writer;
    free(writer);
    return NULL;
}

void chunk_writer_free(struct chunk_writer *writer)
{
    if (writer)
        ZSTD_freeCCtx(writer->compressor);
    free(writer);
}

static int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written < 0 && errno != EINTR)
            return -errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static int write_chunk(struct chunk_writer *writer, struct chunk_header header)
{
    if (writer->sequence == 0) {
        struct recording_header file = {.format = RECORDING_FORMAT};

        memcpy(file.magic, RECORDING_MAGIC, sizeof(file.magic));
        file.checksum = header_checksum(&file);
        int error = write_all(writer->fd, &file, sizeof(file));
        if (error)
            return error;
    }
    header.sequence = writer->sequence++;
    header.payload_checksum = chunk_checksum(writer->chunk.payload, header.stored_bytes);
    header.checksum = header_checksum(&header);
    writer->chunk.header = header;
    return write_all(writer->fd, &writer->chunk, sizeof(header) + header.stored_bytes);
}

int chunk_writer_add(struct chunk_writer *writer, const struct event_block *block)
{
    uint8_t *payload = writer->chunk.payload;
    size_t packed = ZSTD_compressCCtx(writer->compressor, payload, CHUNK_MAX_STORED_BYTES,
                                      block->bytes, block->size, COMPRESSION_LEVEL);

    if (ZSTD_isError(packed))
        return -ENOMEM;
    size_t stored = MAX(packed, howmany(block->size, CHUNK_MAX_RATIO));
    memset(payload + packed, 0, stored - packed);
    return write_chunk(writer, (struct chunk_header){.type = CHUNK_EVENTS,
                                                     .stored_bytes = (uint32_t)stored,
                                                     .block_bytes = (uint32_t)block->size,
                                                     .first_ns = block->first_ns,
                                                     .last_ns = block->last_ns,
                                                     .events = block->events});
}

int chunk_writer_end(struct chunk_writer *writer)
{
    return write_chunk(writer, (struct chunk_header){.type = CHUNK_END});
}
