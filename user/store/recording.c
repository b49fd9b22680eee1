#include "store/recording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/format.h"
#include "base/log.h"
#include "store/chunk.h"
#include "store/cut_latency.h"
#include "store/format_1.h"
#include "store/output_file.h"

struct recording {
    char *name;
    int fd;
    struct recording_options options;
    struct recording_index index;
    bool salvaged;
    bool warned_of_unknown;
    ZSTD_DCtx *decompressor;
    struct event_decoder *decoder;
    uint8_t payload[CHUNK_MAX_STORED_BYTES];
    uint8_t block[EVENT_BLOCK_MAX_BYTES];
};

static int read_at(struct recording *recording, void *out, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(recording->fd, (char *)out + done, size - done, (off_t)(offset + done));

        if (got == 0)
            return log_failure(-EIO, "%s shrank while it was being read", recording->name);
        if (got < 0 && errno != EINTR)
            return log_failure(-errno, "cannot read %s: %s", recording->name, strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

/* Refuses the file, or when salvaging makes it end at `offset`. */
static int meet_damage(struct recording *recording, uint64_t offset, const char *what)
{
    bool has_whole_chunk = offset > sizeof(struct recording_header);

    if (!recording->options.salvage || !has_whole_chunk)
        return log_failure(-EBADMSG, "%s is damaged at byte %" PRIu64 ": %s%s", recording->name,
                           offset, what,
                           has_whole_chunk ? "; --salvage reads the part before it" : "");
    log_warning("%s is damaged at byte %" PRIu64 ": %s; reading only the part before it",
                recording->name, offset, what);
    recording->index.whole_bytes = offset;
    recording->index.finished = false;
    recording->salvaged = true;
    return 0;
}

static int check_file_header(const char *name, const struct recording_header *header, size_t size)
{
    if (size == 0)
        return log_failure(
            -ENODATA,
            "%s is empty: it is no recording, or one that was stopped before its first chunk",
            name);
    if (memcmp(header->magic, RECORDING_MAGIC, MIN(size, sizeof(header->magic))) != 0)
        return log_failure(-EBADMSG, "%s is not a whylat recording; --record FILE makes one", name);
    if (size < sizeof(*header))
        return log_failure(-ENODATA, "%s is cut short inside its header", name);
    if (header->format > RECORDING_FORMAT)
        return log_failure(-EPROTONOSUPPORT,
                           "%s has format %u, and whylat " WHYLAT_VERSION
                           " reads up to format %d; read it with a newer whylat",
                           name, header->format, RECORDING_FORMAT);
    if (header->format == 0 || header->checksum != header_checksum(header))
        return log_failure(-EBADMSG, "%s is damaged: its header fails its checksum", name);
    return 0;
}

static const char *fault_of(const struct chunk_header *header, uint64_t sequence)
{
    if (header->checksum != header_checksum(header))
        return "a chunk's header fails its checksum";
    if (header->sequence != (uint32_t)sequence)
        return "a chunk is missing or out of order";
    if (header->stored_bytes > CHUNK_MAX_STORED_BYTES ||
        header->block_bytes > EVENT_BLOCK_MAX_BYTES)
        return "a chunk is over the limit of 1 MiB of events or 2 MiB on disk";
    if (header->block_bytes > (uint64_t)header->stored_bytes * CHUNK_MAX_RATIO)
        return "a chunk claims to unpack to over 32 times its size";
    return NULL;
}

static void add_to_index(struct recording_index *index, const struct chunk_header *header)
{
    index->whole_bytes += sizeof(*header) + header->stored_bytes;
    index->finished = header->type == CHUNK_END;
    if (header->type != CHUNK_EVENTS)
        return;
    index->chunks++;
    index->events += header->events;
    if (header->first_ns && (!index->first_ns || header->first_ns < index->first_ns))
        index->first_ns = header->first_ns;
    index->last_ns = MAX(index->last_ns, header->last_ns);
}

static int walk_chunks(struct recording *recording)
{
    struct recording_index *index = &recording->index;
    struct chunk_header header;

    index->whole_bytes = sizeof(struct recording_header);
    for (uint64_t sequence = 0;; sequence++) {
        uint64_t left = index->file_bytes - index->whole_bytes;

        if (index->finished && left)
            return meet_damage(recording, index->whole_bytes, "more follows its end mark");
        if (left < sizeof(header))
            return 0;
        int error = read_at(recording, &header, sizeof(header), index->whole_bytes);
        if (error)
            return error;
        const char *fault = fault_of(&header, sequence);
        if (fault)
            return meet_damage(recording, index->whole_bytes, fault);
        if (left - sizeof(header) < header.stored_bytes)
            return 0;
        add_to_index(index, &header);
    }
}

static void warn_of_cut(const struct recording *recording)
{
    const struct recording_index *index = &recording->index;
    uint64_t rest = index->file_bytes - index->whole_bytes;

    log_warning("%s is cut short, or still being written; reading its %s whole chunk%s%s%s",
                recording->name, format_count(index->chunks).text, index->chunks > 1 ? "s" : "",
                rest ? " and leaving out the last " : "", rest ? format_bytes(rest).text : "");
}

static int read_index(struct recording *recording)
{
    struct recording_index *index = &recording->index;
    struct recording_header header = {0};
    struct stat status;

    if (fstat(recording->fd, &status))
        return log_failure(-errno, "cannot read %s: %s", recording->name, strerror(errno));
    index->file_bytes = (uint64_t)status.st_size;

    size_t size = MIN(sizeof(header), index->file_bytes);
    int error = read_at(recording, &header, size, 0);
    if (!error)
        error = check_file_header(recording->name, &header, size);
    if (!error)
        error = walk_chunks(recording);
    if (error)
        return error;
    index->format = header.format;
    if (!index->chunks)
        return log_failure(-ENODATA, "%s is cut short before the end of its first chunk",
                           recording->name);
    if (!index->finished && !recording->salvaged)
        warn_of_cut(recording);
    return 0;
}

static int keep_open(struct recording *recording, int fd)
{
    recording->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (recording->fd < 0)
        return log_failure(-errno, "cannot read %s: %s", recording->name, strerror(errno));
    return 0;
}

/* A pipe is copied to a file, but no further than shows that it is no recording. */
static int copy_pipe(struct recording *recording, int pipe_fd)
{
    struct output_file copy;
    uint64_t copied = 0;
    int error = output_file_open_temporary(&copy);

    if (error)
        return error;
    while (!error) {
        size_t wanted = copied < RECORDING_MAGIC_SIZE ? 1 : sizeof(recording->payload);
        ssize_t got = read(pipe_fd, recording->payload, wanted);

        if (got < 0 && errno != EINTR)
            error = log_failure(-errno, "cannot read %s: %s", recording->name, strerror(errno));
        if (got < 0)
            continue;
        if (got == 0 || !fwrite(recording->payload, (size_t)got, 1, copy.stream) ||
            (wanted == 1 && recording->payload[0] != (uint8_t)RECORDING_MAGIC[copied]))
            break;
        copied += (uint64_t)got;
    }
    error = error ?: keep_open(recording, fileno(copy.stream));
    int close_error = output_file_close(&copy);
    return error ? error : close_error;
}

int recording_open_fd(int fd, const char *name, const struct recording_options *options,
                      struct recording **recording)
{
    struct recording *made = malloc(sizeof(*made));
    struct stat status;
    int error = 0;

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    memset(made, 0, offsetof(struct recording, payload));
    made->fd = -1;
    made->options = *options;
    made->name = strdup(name);
    made->decompressor = ZSTD_createDCtx();
    if (!made->name || !made->decompressor)
        error = log_failure(-ENOMEM, "out of memory");
    else if (!fstat(fd, &status) && S_ISREG(status.st_mode))
        error = keep_open(made, fd);
    else
        error = copy_pipe(made, fd);
    if (!error)
        error = read_index(made);
    if (error)
        recording_close(made);
    else
        *recording = made;
    return error;
}

int recording_open(const char *path, const struct recording_options *options,
                   struct recording **recording)
{
    if (strcmp(path, "-") == 0)
        return recording_open_fd(STDIN_FILENO, "standard input", options, recording);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return log_failure(-errno, "cannot open %s: %s%s", path, strerror(errno),
                           errno == EACCES ? "; a recording is private to whoever made it" : "");
    int error = recording_open_fd(fd, path, options, recording);
    close(fd);
    return error;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->fd >= 0)
        close(recording->fd);
    ZSTD_freeDCtx(recording->decompressor);
    free(recording->name);
    free(recording);
}

const char *recording_name(const struct recording *recording)
{
    return recording->name;
}

const struct recording_index *recording_index(const struct recording *recording)
{
    return &recording->index;
}

static bool unpack(struct recording *recording, const struct chunk_header *header)
{
    size_t packed = ZSTD_findFrameCompressedSize(recording->payload, header->stored_bytes);

    return !ZSTD_isError(packed) &&
           ZSTD_decompressDCtx(recording->decompressor, recording->block, header->block_bytes,
                               recording->payload, packed) == header->block_bytes;
}

static int replay_chunk(struct recording *recording, uint64_t offset,
                        const struct chunk_header *header, const struct feed *feed)
{
    int error =
        read_at(recording, recording->payload, header->stored_bytes, offset + sizeof(*header));

    if (error)
        return error;
    if (chunk_checksum(recording->payload, header->stored_bytes) != header->payload_checksum)
        return meet_damage(recording, offset, "a chunk fails its checksum");
    if (header->type != CHUNK_EVENTS)
        return 0;
    if (!unpack(recording, header))
        return meet_damage(recording, offset, "a chunk does not unpack");
    error = event_decoder_run(recording->decoder, recording->block, header->block_bytes, feed);
    if (error == -EBADMSG)
        return meet_damage(recording, offset, "a chunk holds a malformed event");
    if (error && error != RECORDING_STOP)
        log_error("cannot take in %s: %s", recording->name, strerror(-error));
    return error;
}

static int note_what_is_missing(struct recording *recording, const struct feed *feed)
{
    uint64_t unknown = event_decoder_unknown(recording->decoder);
    int error = 0;

    if (unknown && !recording->warned_of_unknown)
        log_warning("%s holds %s events that only a newer whylat understands", recording->name,
                    format_count(unknown).text);
    recording->warned_of_unknown |= unknown;
    if (unknown)
        error =
            feed_note(feed, PARTICIPANT_LOCAL, "%s events were left out: they need a newer whylat",
                      format_count(unknown).text);
    if (!error && !recording->index.finished)
        error =
            feed_note(feed, PARTICIPANT_LOCAL, "the recording is %s: this is only its first part",
                      recording->salvaged ? "damaged" : "cut short")
                ?: feed_loss(feed, PARTICIPANT_LOCAL, (struct loss){0, 0, 1, LOSS_RECORDING_CUT});
    return error;
}

static int replay_chunks(struct recording *recording, uint64_t from_ns, const struct feed *feed)
{
    uint64_t offset = sizeof(struct recording_header);
    struct chunk_header header = {0};
    int error = 0;

    for (uint64_t sequence = 0; !error && offset < recording->index.whole_bytes; sequence++) {
        error = read_at(recording, &header, sizeof(header), offset);
        if (!error && fault_of(&header, sequence))
            error = log_failure(-EIO, "%s changed while it was being read", recording->name);
        if (!error && (!header.last_ns || header.last_ns >= from_ns))
            error = replay_chunk(recording, offset, &header, feed);
        offset += sizeof(header) + header.stored_bytes;
    }
    return error;
}

int recording_replay_from(struct recording *recording, uint64_t from_ns, const struct feed *feed)
{
    bool may_end_early = !recording->index.finished || recording->options.salvage;
    struct cut_latency cut = {.onward = feed};
    struct feed current = may_end_early ? cut_latency_feed(&cut) : *feed;
    struct feed first = recording->index.format == 1 ? format_1_feed(&current) : current;

    recording->decoder = event_decoder_new();
    int error = recording->decoder ? 0 : log_failure(-ENOMEM, "out of memory");
    if (!error)
        error = replay_chunks(recording, from_ns, &first);
    if (!error)
        error = note_what_is_missing(recording, feed);
    if (!error && !recording->index.finished)
        error = cut_latency_send(&cut);
    cut_latency_free(&cut);
    event_decoder_free(recording->decoder);
    return error == RECORDING_STOP ? 0 : error;
}

int recording_replay(struct recording *recording, const struct feed *feed)
{
    return recording_replay_from(recording, 0, feed);
}
